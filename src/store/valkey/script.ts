import { createHash } from "node:crypto";
import type { Command } from "./connection.js";
import { revisionBytes } from "./record.js";

/** Fields with no NUL, which no record can have. Every bucket has the marker, and the first has the counter. */
export const markerField = "bucket";
export const counterField = "counter";

/**
 * Runs steps on one bucket, in order, and gives one reply for each. ARGV[1] is MessagePack: each step's name,
 * then the list of its arguments. A failed script is not rolled back, so all that can fail comes before a write.
 */
const body = `
local records, index = KEYS[1], KEYS[2]
local call, sub = redis.call, string.sub
local steps = {}

local function fail(message) error(redis.error_reply(message)) end

local function checkIndex()
  if not call('ZSCORE', index, '') then fail('DAMAGED ' .. index .. ' is missing') end
end

function steps.get(fields)
  return call('HMGET', records, unpack(fields))
end

function steps.increment(args)
  return call('HINCRBY', records, '${counterField}', args[1])
end

local function store(sets, deletes, created)
  if created[1] or deletes[1] then
    checkIndex()
    if not (redis.acl_check_cmd('ZADD', index, 0, '') and redis.acl_check_cmd('ZREM', index, '')) then
      fail('NOPERM ZADD and ZREM on ' .. index)
    end
  end
  if sets[1] then call('HSET', records, unpack(sets)) end
  if created[1] then call('ZADD', index, unpack(created)) end
  if deletes[1] then
    call('HDEL', records, unpack(deletes))
    call('ZREM', index, unpack(deletes))
  end
end

-- Three arguments a write: the field; the expected revision, false for absent or true for any; the value, or
-- false to remove. Gives the positions of the writes that did not match.
function steps.write(args)
  local count, fields, latest, refused = #args / 3, {}, {}, {}
  for i = 1, count do fields[i] = args[3 * i - 2] end
  local stored = call('HMGET', records, unpack(fields))
  for i = 1, count do
    local field, expected = fields[i], args[3 * i - 1]
    local current = latest[field]
    if current == nil then current = stored[i] end
    if expected == true or expected == (current and sub(current, 1, ${revisionBytes})) then
      latest[field] = args[3 * i]
    else
      refused[#refused + 1] = i - 1
    end
  end
  local sets, deletes, created, s, c = {}, {}, {}, 0, 0
  for i = 1, count do
    local field = fields[i]
    local value = latest[field]
    latest[field] = nil
    if value then
      sets[s + 1], sets[s + 2], s = field, value, s + 2
      if not stored[i] then created[c + 1], created[c + 2], c = '0', field, c + 2 end
    elseif value == false and stored[i] then
      deletes[#deletes + 1] = field
    end
  end
  store(sets, deletes, created)
  return refused
end

-- Gives 1 if there is more or else 0, then each field and its value. It stops once it has read maxBytes.
function steps.scan(args)
  local from, to, reverse, keysOnly = args[1], args[2], args[3], args[4]
  local limit, maxBytes = tonumber(args[5]), tonumber(args[6])
  checkIndex()
  local fields = call(reverse and 'ZREVRANGEBYLEX' or 'ZRANGEBYLEX', index, from, to, 'LIMIT', 0, limit + 1)
  local page, wanted, taken, bytes = { 0 }, math.min(#fields, limit), 0, 0
  while taken < wanted and bytes < maxBytes do
    for _, value in ipairs(call('HMGET', records, unpack(fields, taken + 1, math.min(taken + 16, wanted)))) do
      if bytes >= maxBytes then break end
      if not value then fail('DAMAGED ' .. records .. ' lacks a record that its index names') end
      taken, bytes = taken + 1, bytes + #value
      page[2 * taken], page[2 * taken + 1] = fields[taken], keysOnly and sub(value, 1, ${revisionBytes}) or value
    end
  end
  if taken < #fields then page[1] = 1 end
  return page
end

if call('HEXISTS', records, '${markerField}') == 0 then fail('DAMAGED ' .. records .. ' is missing') end
local request, replies = { cmsgpack.unpack(ARGV[1]) }, {}
for i = 1, #request / 2 do replies[i] = steps[request[2 * i - 1]](request[2 * i]) end
return replies
`;

function script(flags: string): { source: string; sha: string } {
  const source = `#!lua${flags}${body}`;
  return { source, sha: createHash("sha1").update(source).digest("hex") };
}

/** With a `#!lua` line, a replica or a full server refuses the script before it starts, never halfway. */
const growing = script("");
/** Reading needs timestamps, and making room needs removals, so a full server must still run those. */
const notGrowing = script(" flags=allow-oom");

export function scriptCall(records: string, index: string, request: Buffer, grows: boolean): Command {
  return ["EVALSHA", (grows ? growing : notGrowing).sha, "2", records, index, request];
}

/** The same call for a server that does not know the script. */
export function withSource([, sha, ...rest]: Command): Command {
  return ["EVAL", (sha === growing.sha ? growing : notGrowing).source, ...rest];
}
