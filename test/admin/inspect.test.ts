import { memoryStore, observer, table } from "percolator-kv";
import { cellHistory, inspectCells, listLocks, listTables, resolveLocks } from "percolator-kv/admin";
import { expect, test } from "vitest";
import { space } from "../../src/encoding/cell.js";
import { all, client, dieHolding, records, t } from "./site.js";

test("listTables gives the user's tables that hold values", async () => {
  const db = await client();
  await db.startWorker([observer("o", t, "c", () => {})]);
  await db.transaction((tx) => {
    for (const name of ["t", "t2", "t t", "gone"]) tx.set(table(name), "r", "c", 1);
  });
  await db.transaction((tx) => tx.delete(table("gone"), "r", "c"));
  await db.settled();
  expect(await listTables(db)).toEqual(["t", "t t", "t2"]);
});

test("cellHistory gives each version once, newest first, until it is collected", async () => {
  const db = await client();
  const values = Array.from({ length: 12 }, (_, n) => (n === 5 ? undefined : "x".repeat(n * 10)));
  for (const value of values) {
    await db.transaction((tx) => (value === undefined ? tx.delete(t, "r", "c") : tx.set(t, "r", "c", value)));
    await db.transaction(async (tx) => tx.set(t, "r", "other", (await tx.getForUpdate(t, "r", "c")) ?? 0));
  }
  const history = async () => all((await cellHistory(db, { table: "t", row: "r", column: "c" })).versions);
  expect((await history()).map(({ value }) => value)).toEqual(values.toReversed());
  await db.gc({ keepMs: 0 });
  expect(await history()).toMatchObject([{ change: "put", value: values.at(-1) }]);
});

test("inspecting pages through cells and locks, and writes nothing", async () => {
  const store = memoryStore();
  const db = await client(store);
  await db.transaction((tx) => tx.setRow(t, "r", { "": 0, a: 1, b: "x".repeat(100), c: 3 }));
  await db.transaction((tx) => tx.delete(t, "r", "c"));
  await dieHolding(store, { a: 2, d: 4 }, 50);
  await new Promise((resolve) => setTimeout(resolve, 60));
  const before = await records(store, "h");
  const first = await inspectCells(db, "t", { limit: 3 });
  const second = await inspectCells(db, "t", { after: first.next });
  expect([...first.cells, ...second.cells]).toMatchObject([
    { column: "", content: { kind: "value", value: 0 }, lock: undefined },
    { column: "a", content: { kind: "value", value: 1 }, lock: { change: "put", primary: undefined } },
    { column: "b", content: { kind: "long", bytes: 102 } },
    { column: "c", content: { kind: "none" } },
    { column: "d", commitTs: undefined, lock: { primary: { table: "t", row: "r", column: "a" } } },
  ]);
  expect(second.next).toBeUndefined();
  expect((await inspectCells(db, "t", { prefix: "s", after: first.next })).cells).toEqual([]);
  expect(await all(listLocks(db))).toHaveLength(2);
  expect((await cellHistory(db, { table: "t", row: "r", column: "a" })).lock).toMatchObject({ ttlMs: 50 });
  expect(await records(store, "h")).toEqual(before);
});

test("resolveLocks rolls back an expired transaction and leaves a live one to commit", async () => {
  const store = memoryStore();
  const db = await client(store, { lockTtlMs: 60_000 });
  await dieHolding(store, { a: 1, b: 1 }, 50);
  const live = await db.begin();
  live.setRow(t, "s", { a: 2, b: 2, c: 2 });
  await live.flush();
  await new Promise((resolve) => setTimeout(resolve, 60));
  expect(await resolveLocks(db)).toEqual({ resolved: 2, alive: 3 });
  await live.commit();
  expect(await db.transaction(async (tx) => [await tx.getRow(t, "r"), await tx.getRow(t, "s")])).toEqual([
    undefined,
    { a: 2, b: 2, c: 2 },
  ]);
});

test("cellHistory throws at a long value that is lost", async () => {
  const store = memoryStore();
  const db = await client(store);
  for (const value of ["x".repeat(100), "short"]) await db.transaction((tx) => tx.set(t, "r", "c", value));
  const [{ row, column, revision }] = await records(store, space.data);
  await store.run("percolator", [{ kind: "remove", row, column, expected: revision }]);
  const { versions } = await cellHistory(db, { table: "t", row: "r", column: "c" });
  await expect(all(versions)).rejects.toMatchObject({ code: "CORRUPT" });
});
