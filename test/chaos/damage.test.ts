import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { open, table } from "percolator-kv";
import { describe, expect, onTestFinished, test } from "vitest";
import { scratchFolder } from "../servers/programs.js";
import { hasValkey } from "../servers/valkey.js";
import { ownServer } from "../stores/valkey-setup.js";

const notes = table<{ text: string }>("notes");
const options = { retentionMs: Infinity };
const long = "in a data record".padEnd(5000, ".");

/** Text that is stored once, in each kind of record, and the reads that depend on it. */
const places = [
  { text: "in a head", spoils: ["short", "scan"] },
  { text: "in a data record", spoils: ["long", "scan"] },
  { text: "in history", spoils: ["past"] },
];
const right = {
  short: "in a head",
  long,
  past: "in history",
  neighbour: "version 9",
  scan: [long, "version 9", "in a head"],
};
const spoilt = (reads: string[]) => ({ ...right, ...Object.fromEntries(reads.map((read) => [read, "CORRUPT"])) });

/** Gives the timestamp at which the oldest version is read. */
async function populate(target: string): Promise<number> {
  const db = await open(target, options);
  const first = await db.begin();
  first.set(notes, "old", "text", right.past);
  first.set(notes, "short", "text", right.short);
  first.set(notes, "long", "text", long);
  const { commitTs } = await first.commit();
  for (let count = 0; count < 10; count++)
    await db.transaction((tx) => tx.set(notes, "old", "text", `version ${count}`));
  await db.close();
  return commitTs as number;
}

/** What a new client gets for each read: a value, or the code of an error that says what to do. */
async function readAll(target: string, pastTs: number) {
  const db = await open(target, options);
  const get = (row: string) => db.transaction((tx) => tx.get(notes, row, "text"));
  const reads = {
    short: () => get("short"),
    long: () => get("long"),
    neighbour: () => get("old"),
    past: async () => (await db.snapshot({ at: pastTs })).get(notes, "old", "text"),
    scan: () =>
      db.transaction(async (tx) => {
        const values = [];
        for await (const { value } of tx.scan(notes)) values.push(value);
        return values;
      }),
  };
  const answers: Record<string, unknown> = {};
  for (const [name, read] of Object.entries(reads)) {
    answers[name] = await read().catch((error) => {
      expect(error.message).toMatch(/restore/i);
      return error.code;
    });
  }
  await db.close();
  return answers;
}

/** Everywhere, since free pages hold older copies of a record. */
function replaceInFile(folder: string, from: string, to: string) {
  const file = join(folder, "percolator.mdb");
  writeFileSync(file, readFileSync(file, "latin1").replaceAll(from, to), "latin1");
}

test.each(places)("a flipped bit $text of an embedded file is CORRUPT, and spoils nothing else", async (place) => {
  const folder = scratchFolder();
  const pastTs = await populate(folder);
  const flipped = place.text.replace("i", "I");

  replaceInFile(folder, place.text, flipped);
  expect(await readAll(folder, pastTs)).toEqual(spoilt(place.spoils));
  replaceInFile(folder, flipped, place.text);
  expect(await readAll(folder, pastTs)).toEqual(right);
});

test("a flipped bit in a key of an embedded file does not pass the value off as another cell's", async () => {
  const folder = scratchFolder();
  const accounts = table<Record<string, number>>("accounts");
  const writer = await open(folder, options);
  await writer.transaction((tx) => tx.set(accounts, "wang", "balance1", 100));
  await writer.close();
  replaceInFile(folder, "balance1", "balance3");

  const db = await open(folder, options);
  onTestFinished(() => db.close());
  await expect(db.transaction((tx) => tx.get(accounts, "wang", "balance3"))).rejects.toMatchObject({ code: "CORRUPT" });
  await expect(db.transaction((tx) => tx.getRow(accounts, "wang"))).rejects.toMatchObject({ code: "CORRUPT" });
});

describe.runIf(hasValkey())("in Valkey", () => {
  const records = "percolator:{0}:records";
  /** Sets each record that holds ARGV[1] to a Lua expression of its `value`, and of the text's position `at`. */
  const rewrite = (expression: string) => `
    for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do
      local value = redis.call('HGET', KEYS[1], field)
      local at = value:find(ARGV[1], 1, true)
      if at then redis.call('HSET', KEYS[1], field, ${expression}) end
    end`;

  test.each([
    ["has a flipped bit", "value:sub(1, at - 1) .. 'I' .. value:sub(at + 1)"],
    ["is cut short", "value:sub(1, at + 3)"],
    ["has grown", "value .. '\\0\\0\\0\\0'"],
    ["is zeroed", "string.rep('\\0', #value)"],
  ])("a record that %s is CORRUPT, and spoils nothing else", async (_, expression) => {
    const server = await ownServer();
    const pastTs = await populate(server.url);
    await server.command("COPY", records, "sound");
    for (const { text, spoils } of places) {
      await server.command("EVAL", rewrite(expression), 1, records, text);
      expect(await readAll(server.url, pastTs)).toEqual(spoilt(spoils));
      await server.command("COPY", "sound", records, "REPLACE");
    }
    expect(await readAll(server.url, pastTs)).toEqual(right);
  });

  test.for(["auto", "two-phase"] as const)(
    "a damaged head is not written over, nor the rest committed [%s]",
    async (commit) => {
      const server = await ownServer();
      const pastTs = await populate(server.url);
      await server.command("EVAL", rewrite("value:sub(1, -2)"), 1, records, right.short);
      const db = await open(server.url, { ...options, commit });
      onTestFinished(() => db.close());
      const writing = db.transaction((tx) => ["long", "short"].map((row) => tx.set(notes, row, "text", "new")));
      await expect(writing).rejects.toMatchObject({ code: "CORRUPT", message: expect.stringContaining('"short"') });
      expect(await readAll(server.url, pastTs)).toEqual(spoilt(["short", "scan"]));
    },
  );
});
