import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { type Database, memoryStore, open, type Store } from "percolator-kv";
import { listLocks } from "percolator-kv/admin";
import { expect, onTestFinished, test } from "vitest";
import { watchesOf } from "../../src/watch/watch.js";
import { balance, before, lockBalance } from "../hazards/bank.js";
import { reading } from "../hazards/calls.js";
import { accounts, collect, setBalances } from "../suite/site.js";

setFlagsFromString("--expose-gc");
const gc = runInNewContext("gc");

async function bank(store: Store = memoryStore()) {
  const db = await open(store, { timeoutMs: 60_000 });
  onTestFinished(() => db.close());
  await setBalances(db, before);
  return db;
}

/** Drops one more snapshot, which shows when the collector has been round. */
async function collectDownTo(db: Database, open: number) {
  await db.snapshot().then(() => {});
  while (db.stats().open > open) {
    await sleep(5);
    gc();
  }
  await sleep(5);
}

test("a snapshot and a transaction that nothing refers to let go", async () => {
  const db = await bank();
  await db.begin().then((tx) => lockBalance(tx, "wang"));
  expect(await collect(listLocks(db))).toHaveLength(1);

  await collectDownTo(db, 0);
  await db.client.idle();

  expect(await collect(listLocks(db))).toEqual([]);
});

test("writes that are dropped with their transaction are reported, unless it was ended", async () => {
  const errors: string[] = [];
  await using db = await open("memory:", { onError: ({ message }) => errors.push(message) });
  const begin = async (row: string) => {
    const tx = await db.begin();
    tx.set(accounts, row, "balance", 1);
    return tx;
  };
  await begin("dropped").then(() => {});
  await begin("committed").then((tx) => tx.commit());
  await begin("rolled back").then((tx) => tx.rollback());
  await db.begin().then((tx) => lockBalance(tx, "only read"));

  await collectDownTo(db, 0);

  expect(errors).toEqual([expect.stringMatching(/dropped with no commit or rollback/)]);
  expect((await db.list(accounts)).rows.map(({ row }) => row)).toEqual(["committed"]);
});

test.for(["snapshot", "begin"] as const)("a scan that is held keeps its %s open", async (kind) => {
  const db = await bank();
  const scan = await db[kind]().then((reads) => reads.scan(accounts));
  await scan.next();

  await collectDownTo(db, 1);

  expect(await collect(scan)).toEqual([{ row: "wang", column: "balance", value: 100 }]);
});

test.for(["snapshot", "begin"] as const)("a read under way keeps its %s open, until it ends", async (kind) => {
  const inner = memoryStore();
  const held: (() => void)[] = [];
  let holds = false;
  const run: Store["run"] = async (namespace, operations) => {
    if (holds && operations.some(reading("wang"))) await new Promise<void>((resolve) => held.push(resolve));
    return inner.run(namespace, operations);
  };
  const db = await bank({ ...inner, run });
  holds = true;
  const { read } = await db[kind]().then((reads) => ({ read: balance(reads, "wang") }));
  while (held.length === 0) await sleep(1);

  await collectDownTo(db, 1);
  expect(db.stats().open).toBe(1);
  holds = false;
  for (const release of held) release();

  expect(await read).toBe(100);
  await collectDownTo(db, 0);
});

test("a watch that nothing refers to ends, unless a result is awaited", async () => {
  const db = await bank();
  const readOnce = async () => {
    const results = db.watch((reads) => balance(reads, "wang"));
    await results.next();
    return results;
  };
  await readOnce().then(() => {});
  const awaited = readOnce().then((results) => results.next());

  await collectDownTo(db, 0);
  await collectDownTo(db, 0);
  await setBalances(db, { wang: 1 });

  expect([await awaited, watchesOf(db.client).size]).toEqual([{ done: false, value: 1 }, 1]);
});
