import { table } from "percolator-kv";
import { counter } from "percolator-kv/recipes";
import { expect, test } from "vitest";
import { all, faultySite, openForTest, seeds } from "./under-faults.js";

const hits = counter("hits");

test("500 writers at once, beside the worker, never conflict", async () => {
  const db = await openForTest();
  await hits.startWorker(db);
  const add = () => db.transaction((tx) => hits.add(tx, "home"), { maxAttempts: 1 });
  await Promise.all(Array.from({ length: 500 }, add));
  expect(await hits.get(await db.snapshot(), "home")).toBe(500n);
  await db.settled();
  const now = await db.snapshot();
  expect([await hits.getFolded(now, "home"), await hits.get(now, "home"), await hits.get(now, "no")]).toEqual([
    500n,
    500n,
    0n,
  ]);
  expect(await all(now.scan(table("hits.additions")))).toEqual([]);
});

test("additions from before the first worker are folded, past one flush and past 2^53", async () => {
  const db = await openForTest();
  await db.transaction((tx) => {
    for (let count = 0; count < 5500; count++) hits.add(tx, "home", -1);
    hits.add(tx, "home", 2n ** 70n);
  });
  await hits.startWorker(db);
  await db.settled();
  expect(await hits.getFolded(await db.snapshot(), "home")).toBe(2n ** 70n - 5500n);
});

test.each([0.5, Number.NaN, 2 ** 53, "1", null])("the amount %s is refused", async (amount) => {
  const db = await openForTest();
  await expect(db.transaction((tx) => hits.add(tx, "home", amount))).rejects.toThrow("adds whole numbers");
});

test.each(seeds)("under faults and crashes, every snapshot counts each commit once (seed %i)", async (seed) => {
  const { db, below, crashing, crashingWorkers } = await faultySite(seed);
  const log = table<Record<string, number>>("log");
  let serial = 0;
  const audit = async (read) => {
    const now = await db.snapshot();
    const sum = (await all(now.scan(log))).reduce((total, { value }) => total + BigInt(value), 0n);
    expect(await read(now, "home")).toBe(sum);
    await now.close();
    return sum;
  };
  const write = async (client) => {
    const [id, amount] = [String(serial++), 2 + below(9)];
    await client.transaction((tx) => {
      tx.set(log, id, "", amount);
      hits.add(tx, "home", amount);
    });
    await audit(hits.get);
  };
  await Promise.all([
    crashing(5, write),
    crashing(5, write),
    ...[1, 2].map(() => crashingWorkers(5, hits.startWorker)),
  ]);
  await hits.startWorker(db);
  await db.settled();
  expect(await audit(hits.getFolded)).toBeGreaterThanOrEqual(40n);
});
