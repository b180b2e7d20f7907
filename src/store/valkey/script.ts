import { createHash } from "node:crypto";
import type { Command } from "./connection.js";
import { revisionBytes } from "./record.js";

/** Fields with no NUL, which no record can have. Every bucket has the marker, and the first has the counter. */
export const markerField = "bucket";
export const counterField = "counter";

/**
 * Runs steps on one bucket, in order, and gives one reply for each. ARGV[1] is MessagePack: each step's name,
 * then the list of its arguments. A failed script is not rolled back, so all that can fail comes before a write.
 * `unpack` gives at most 8,000 values: a batch names at most 1,024 records, and a command takes two values for each.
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

-- Three arguments a range: its bounds and its number of records, which stand in turn in args, from first on.
local function hasExactly(ranges, args, first)
  checkIndex()
  for r = 1, #ranges, 3 do
    local found = call('ZRANGEBYLEX', index, ranges[r], ranges[r + 1], 'LIMIT', 0, ranges[r + 2] + 1)
    if #found ~= ranges[r + 2] then return false end
    for i = 1, #found do
      if found[i] ~= args[first] then return false end
      first = first + 3
    end
  end
  return true
end

-- Two lists. The first has four values an operation: the least count, the amount, its ranges or false, and where its
-- records end in the second. That has three a record, as for a write, but a value of false only guards.
-- Gives each operation's stamp, or 0.
function steps.atomic(lists)
  local heads, args = lists[1], lists[2]
  local fields, place, count = { '${counterField}' }, {}, 1
  for i = 1, #args, 3 do
    local field = args[i]
    if not place[field] then
      count = count + 1
      fields[count], place[field] = field, count
    end
  end
  local latest = call('HMGET', records, unpack(fields))
  local counter = tonumber(string.match(latest[1] or '0', '^%d+$') or fail('DAMAGED the counter is no number'))

  -- The first two places of sets are kept for the counter.
  local before, stamps, sets, created, s, first = counter, {}, { false, false }, {}, 2, 1
  local function save()
    sets[1], sets[2] = '${counterField}', string.format('%.0f', counter)
    store(sets, {}, created)
    sets, created, s = { false, false }, {}, 2
  end
  for h = 1, #heads, 4 do
    local holds, ranges, last = counter >= heads[h], heads[h + 2], heads[h + 3]
    for i = first, last, 3 do
      local expected, current = args[i + 1], latest[place[args[i]]]
      if expected ~= true and expected ~= (current and sub(current, 1, ${revisionBytes})) then holds = false break end
    end
    if holds and ranges then
      -- The index must show the records that earlier operations have made.
      if created[1] then save() end
      holds = hasExactly(ranges, args, first)
    end
    if holds then
      counter = counter + heads[h + 1]
      local stamp = struct.pack('<dd', counter, -counter)
      for i = first, last, 3 do
        local field, value = args[i], args[i + 2]
        if value then
          local at = place[field]
          if args[i + 1] ~= true then value = value .. stamp end
          if not latest[at] then
            created[#created + 1] = '0'
            created[#created + 1] = field
          end
          latest[at], sets[s + 1], sets[s + 2], s = value, field, value, s + 2
        end
      end
    end
    stamps[(h + 3) / 4], first = holds and counter or 0, last + 1
  end
  if counter > before then save() end
  return stamps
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

/** By what a call does. With a `#!lua` line, a server that refuses a script does so before it starts, never halfway. */
const scripts = {
  grows: script(""),
  /** For timestamps, removals and essential writes, which a full server must still run. */
  changes: script(" flags=allow-oom"),
  /** A server that takes no writes runs this one, and so does a replica. */
  reads: script(" flags=no-writes,allow-oom"),
};

export function scriptCall(records: string, index: string, request: Buffer, kind: keyof typeof scripts): Command {
  return ["EVALSHA", scripts[kind].sha, "2", records, index, request];
}

/** The same call for a server that does not know the script. */
export function withSource([, sha, ...rest]: Command): Command {
  return ["EVAL", Object.values(scripts).find((each) => each.sha === sha)?.source as string, ...rest];
}
