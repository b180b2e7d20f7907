import { memoryStore, observer, PercolatorError } from "percolator-kv";
import { check } from "percolator-kv/admin";
import { faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import { client, dieHolding, records, t } from "./site.js";

const long = (n: number) => String(n).repeat(100);

/** Has every kind of record. */
async function furnished() {
  const store = memoryStore();
  const db = await client(store);
  const worker = await db.startWorker([observer("o", t, "c", () => {})]);
  await db.transaction((tx) => tx.set(t, "r", "c", long(9)));
  await db.settled();
  await worker.close();
  for (let n = 0; n < 5; n++) await db.transaction((tx) => tx.set(t, "r", "c", long(n)));
  await dieHolding(store, { d: long(7) }, 60_000);
  return { store, db, run: (operation) => store.run("percolator", [operation]) };
}

test("a flipped bit in any record is found", async () => {
  const { store, db, run } = await furnished();
  expect(await check(db)).toMatchObject({ faults: 0, messages: [] });
  // Leases are rewritten all the time, and without its control record the store does not answer at all.
  const stored = (await records(store)).filter(({ row }) => row !== "mclients" && row !== "mcontrol");
  expect(new Set(stored.map(({ row }) => row[0]))).toEqual(new Set("dhmny"));
  for (const { row, column, value } of stored) {
    await run({ kind: "put", row, column, value: value.map((byte, at) => (at === 0 ? byte ^ 1 : byte)) });
    expect((await check(db)).messages, row + column).toEqual([expect.stringContaining("checksum is wrong")]);
    await run({ kind: "put", row, column, value });
  }
});

test("a lost part of a value, a lost stretch of history and a lost head are found", async () => {
  const { store, db, run } = await furnished();
  const head = (await records(store, "ht")).filter(({ column }) => column === "c");
  const losable = [...(await records(store, "d")), ...(await records(store, "y")), ...head];
  expect(losable.length).toBeGreaterThan(16);
  for (const { row, column, value, revision } of losable) {
    await run({ kind: "remove", row, column, expected: revision });
    expect((await check(db)).messages, row + column).toEqual([expect.stringContaining("is missing")]);
    await run({ kind: "put", row, column, value });
  }
});

test("a foreign record, a head from the future and settings that became unsafe are found", async () => {
  const [head] = await records((await furnished()).store, "ht");
  const store = memoryStore();
  let isSafe = true;
  const connect = (options) =>
    isSafe ? store.connect(options) : Promise.reject(new PercolatorError("STORE_UNSAFE", "It evicts keys."));
  const db = await client({ ...store, connect });
  isSafe = false;
  await store.run("percolator", [
    { kind: "put", row: head.row, column: head.column, value: head.value },
    { kind: "put", row: "zebra", column: "", value: head.value },
  ]);
  const { messages } = await check(db);
  expect(messages.toSorted()).toEqual(
    [/evicts/, /counter is at/, /not one of this/].map((form) => expect.stringMatching(form)),
  );
});

test("writers and the collector cause no false alarm", async () => {
  const store = memoryStore();
  const writer = await client(store);
  // With no lease of the checker's to hold it back, the collector takes whatever the checker is about to read.
  const slow = faultyStore(store, { seed: 1, faultRate: 1, faults: ["delay"], maxDelayMs: 2 });
  let divertedLeases = 0;
  const divert = (operation) => {
    if (operation.row !== "mclients") return operation;
    if (operation.kind === "put") divertedLeases++;
    return { ...operation, row: "mhidden" };
  };
  const checker = await client({ ...slow, run: (namespace, batch) => slow.run(namespace, batch.map(divert)) });
  let isChecking = true;
  const repeat = async (step: (n: number) => Promise<unknown>) => {
    for (let n = 0; isChecking; n++) await Promise.all([step(n), new Promise((resolve) => setTimeout(resolve, 1))]);
  };
  // Each round has a ration, since a writer that adds records as fast as the checker reads them keeps it from ending.
  let writesLeft = 0;
  const write = async (n: number) => {
    if (writesLeft-- <= 0) return;
    const column = `${n % 3}`;
    await writer.transaction((tx) => (n % 7 === 0 ? tx.delete(t, "r", column) : tx.set(t, "r", column, long(n))));
  };
  const busy = Promise.all([repeat(write), repeat(() => writer.gc({ keepMs: 10 }))]);
  try {
    for (let round = 0; round < 10 || writer.stats().collectedHistory < 50; round++) {
      writesLeft = 150;
      expect((await check(checker)).messages).toEqual([]);
    }
  } finally {
    isChecking = false;
    await busy;
  }
  expect(divertedLeases).toBeGreaterThan(0);
});

test.for(["rising", "falling"])(
  "a writer that adds %s keys faster than they are read does not prolong it",
  async (way) => {
    const store = memoryStore();
    const writer = await client(store);
    let rows = 0;
    const addRows = () =>
      writer.transaction((tx) => {
        for (let count = 0; count < 10; count++) tx.set(t, `${5000 + (way === "rising" ? ++rows : -++rows)}`, "c", 1);
      });
    await addRows();
    const run = async (namespace, batch) => {
      if (rows < 1000 && batch.some(({ kind }) => kind === "scan")) await addRows();
      return store.run(namespace, batch);
    };

    const report = await check(await client({ ...store, run }));

    expect(report.faults).toBe(0);
    expect(report.records).toBeGreaterThan(10);
    expect(rows).toBeLessThan(300);
  },
);
