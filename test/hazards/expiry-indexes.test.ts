import { type Database, DuplicateKeyError, type Transaction, table } from "percolator-kv";
import { check } from "percolator-kv/admin";
import { expect } from "vitest";
import { holdsValue } from "../../src/protocol/head.js";
import { needsRoom } from "../../src/store/room.js";
import { everyScene, type Stage } from "./stage.js";

const holds = table<{ seat: string; user: string }>("holds", {
  indexes: { bySeat: { columns: ["seat"], unique: true }, byUser: ["user"] },
});
const ttlMs = 100;

const hold = (tx: Transaction, row: string, seat: string, options = {}) =>
  tx.setRow(holds, row, { seat, user: "wang" }, options);

async function withHold(stage: Stage) {
  const db = await stage.client();
  await db.ensureIndexes(holds);
  await db.transaction((tx) => hold(tx, "first", "1A", { ttlMs }));
  return db;
}

const readers: Record<string, (db: Database) => Promise<unknown>> = {
  find: (db) => db.find(holds, "bySeat", ["1A"]),
  list: async (db) => (await db.list(holds, { index: "byUser" })).rows[0],
  "list by row": async (db) => (await db.list(holds)).rows[0],
  snapshot: async (db) => (await db.snapshot()).find(holds, "byUser", ["wang"]),
};

everyScene("no index leads to an overdue row", async (outer) => {
  for (const [way, read] of Object.entries(readers)) {
    const stage = outer.another();
    const db = await withHold(stage);
    expect(await read(db), way).toMatchObject({ row: "first" });
    await stage.sleep(ttlMs + 1);
    expect(await read(db), way).toBeUndefined();
    await db.close();
  }
});

everyScene("a unique key is held until its cell's deadline, and is free from then on", async (stage) => {
  const db = await withHold(stage);
  await expect(db.transaction((tx) => hold(tx, "second", "1A"))).rejects.toThrow(DuplicateKeyError);
  await stage.sleep(ttlMs + 1);
  await db.transaction((tx) => hold(tx, "second", "1A"));
  expect([(await db.find(holds, "bySeat", ["1A"]))?.row, await db.getRow(holds, "first")]).toEqual([
    "second",
    undefined,
  ]);
  expect((await check(db)).messages).toEqual([]);
});

everyScene("entries go with rows that nobody reads, also with those that a group wrote", async (stage) => {
  const db = await withHold(stage);
  const move = (seat: number) =>
    db.transaction((tx) => tx.get(holds, "hot", "seat").then(() => hold(tx, "hot", `${seat}B`, { ttlMs })));
  await Promise.all(Array.from({ length: 12 }, (_, seat) => move(seat)));
  expect(db.stats().groupCommits).toBeGreaterThan(0);
  await stage.sleep(3000);
  expect((await stage.heads()).filter(holdsValue).map(({ cell }) => cell.row)).toEqual([]);
});

everyScene("a watch on a page sees rows come and expire, and does not run for other keys", async (stage) => {
  const db = await stage.client();
  await db.ensureIndexes(holds);
  const pages: string[][] = [];
  const watching = (async () => {
    for await (const page of db.watch((reads) => reads.list(holds, { index: "byUser", prefix: ["wang"] })))
      pages.push(page.rows.map(({ row }) => row));
  })();
  await stage.rest();
  await db.transaction((tx) => hold(tx, "first", "1A", { ttlMs: 2000 }));
  await stage.sleep(500);
  await db.transaction((tx) => tx.setRow(holds, "other", { seat: "2A", user: "li" }));
  await stage.sleep(4000);
  await db.close();
  await watching;
  expect(pages).toEqual([[], ["first"], []]);
});

everyScene("a long writer of a key's other column holds back only that row's expiry", async (stage) => {
  const pairs = table<{ a: number; b: number }>("pairs", { indexes: { byBoth: ["a", "b"] } });
  const [db, slow] = [await stage.client(), await stage.client()];
  await db.ensureIndexes(pairs);
  await db.transaction((tx) => {
    for (const row of ["held", "idle"]) tx.set(pairs, row, "a", 1, { ttlMs });
  });
  const writer = await slow.begin();
  writer.set(pairs, "held", "b", 2);
  await writer.flush();
  const stored = async () =>
    (await stage.heads()).filter((head) => head.cell.table === "pairs" && holdsValue(head)).map(({ cell }) => cell.id);
  const before = await stored();

  await stage.sleep(5000);
  expect(await stored()).toEqual(before.slice(0, 1));
  const snapshot = await db.snapshot();
  expect(await snapshot.getRow(pairs, "idle")).toBeUndefined();
  await expect(snapshot.get(pairs, "held", "a")).rejects.toMatchObject({ code: "CONFLICT" });
  await snapshot.close();

  await writer.rollback();
  await stage.sleep(2000);
  expect([await stored(), await stage.records("reminders"), stage.errors]).toEqual([[], [], []]);
});

everyScene("an indexed row expires in a full store", async (stage) => {
  const { db, wire } = await stage.actor();
  await db.ensureIndexes(holds);
  await db.transaction((tx) => hold(tx, "read", "1A", { ttlMs }));
  await db.transaction((tx) => hold(tx, "unread", "1B", { ttlMs }));
  wire.refuses = needsRoom;
  await stage.sleep(ttlMs + 1);
  expect(await db.find(holds, "bySeat", ["1A"])).toBeUndefined();
  await stage.sleep(2000);
  expect([(await stage.heads()).filter(holdsValue), await stage.records("reminders"), stage.errors]).toEqual([
    [],
    [],
    [],
  ]);
});
