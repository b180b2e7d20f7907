import { open } from "percolator-kv";
import { expect, test } from "vitest";
import { things } from "../suite/site.js";
import { jsonLines, percolator, scratch } from "./command.js";

const { path, file } = scratch();

test("set and import take --ttl, and history shows the deadline", async () => {
  const env = { PERCOLATOR_STORE: path() };
  const run = (...args: string[]) => percolator(args, { env });
  const earliestMs = Date.now() + 7 * 86_400_000;
  await run("set", "things", "a", "v", '{"$Float32Array":"AACAPw=="}', "--ttl", "7d");
  await run("import", "things", file("id,v\nb,1\n"), "--key", "id", "--ttl", "7d");
  for (const row of ["a", "b"]) {
    const [{ deadlineMs }] = jsonLines((await run("history", "things", row, "v", "--json")).out);
    expect(deadlineMs).toBeGreaterThanOrEqual(earliestMs);
    expect((await run("history", "things", row, "v")).out).toContain(`put until ${new Date(deadlineMs).toISOString()}`);
  }
  expect((await run("get", "things", "a", "v")).out).toBe('{"$Float32Array":"AACAPw=="}\n');
  for (const ttl of ["0", "30"]) expect((await run("set", "things", "a", "v", "1", "--ttl", ttl)).code).toBe(2);
});

test.each([0, -1, Infinity, Number.NaN, "5", null])("ttlMs %s is refused", async (ttlMs) => {
  const db = await open("memory:");
  const writing = db.transaction((tx) => tx.set(things, "a", "v", 1, { ttlMs } as never));
  await expect(writing).rejects.toThrow("ttlMs must be a finite number above 0");
  await db.close();
});
