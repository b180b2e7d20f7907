import { table } from "percolator-kv";
import { check, inspectCells } from "percolator-kv/admin";
import { indexedColumn } from "percolator-kv/recipes";
import { expect } from "vitest";
import { remove } from "../hazards/bank.js";
import { doing } from "../hazards/calls.js";
import { column, countRuns, register } from "../hazards/counting.js";
import { deadAfterMs, everyScene, scene } from "../hazards/stage.js";
import { accounts, codeOf, things } from "../suite/site.js";
import { amount, buy, naming, orders, placed } from "./stores.js";

const indexed = table<{ amount: number }>("orders", { indexes: { byAmount: { columns: ["amount"], unique: true } } });
const ttl = { ttlMs: 500 };

everyScene("an index lies with its table, and a client with an old map neither builds nor drops it", async (home) => {
  const away = home.another();
  const stale = await home.client();
  const { db } = await placed(home, { orders: away });
  await db.transaction((tx) => buy(tx, 30));

  await expect(stale.ensureIndexes(indexed)).rejects.toMatchObject(naming("orders"));
  await db.ensureIndexes(indexed);
  await expect(stale.dropIndex(indexed, "byAmount")).rejects.toMatchObject(naming("orders"));
  await expect(stale.find(indexed, "byAmount", [30])).rejects.toMatchObject(naming("orders"));

  expect(await db.find(indexed, "byAmount", [30])).toEqual({ row: "o1", value: { amount: 30 } });
  await expect(db.transaction((tx) => tx.set(indexed, "o2", "amount", 30))).rejects.toThrow(/byAmount/);
  expect((await home.heads()).map(({ cell }) => cell.table)).toEqual(["accounts"]);
  expect(await check(db)).toMatchObject({ faults: 0 });
});

everyScene("db.get and inspectCells do not take a table that was placed meanwhile for empty", async (home) => {
  const [stale, operator] = [await home.client(), await home.client()];
  const { db } = await placed(home, { orders: home.another() });
  await db.transaction((tx) => buy(tx, 30));

  expect(await amount(db)).toBe(30);
  await expect(amount(stale)).rejects.toMatchObject(naming("orders"));
  await expect(inspectCells(operator, "orders")).rejects.toMatchObject(naming("orders"));
});

scene("a client with an old map does not bury the ack of a delete that it cannot see", async (home) => {
  const burier = { retentionMs: undefined, tuning: { deadCells: 1 } };
  const [away, first, stale] = [home.another(), await home.client(), await home.actor(burier)];
  await register(first, [countRuns]);
  await remove(first, "wang");
  await register(first, [countRuns]);
  await stale.db.transaction((tx) => tx.get(accounts, "wang", "balance"));
  while ((await home.records("graves")).length === 0) await home.rest();
  // It has buried the cell, and means to come back for the ack.
  await home.rest();
  stale.process.freeze();
  await home.sleep(deadAfterMs);
  await first.gc({ keepMs: 0 });

  const { db, wireTo } = await placed(home, { accounts: away });
  const notification = wireTo(home).intercept(doing("put", "notifications"));
  await Promise.all([remove(db, "wang"), notification.release()]);
  await register(db, [countRuns]);
  await home.sleep(deadAfterMs);
  // This moves the line past the new ack.
  await (await placed(home, { accounts: away }, burier)).db.transaction((tx) => tx.delete(things, "other", "text"));
  await home.sleep(4000);
  stale.process.thaw();
  await home.sleep(4000);
  await notification.land();
  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 2 });
});

everyScene("a watch hears of a change on another store", async (home) => {
  const away = home.another();
  const [watcher, writer] = [await placed(home, { orders: away }), await placed(home, { orders: away })];
  const watch = watcher.db.watch(amount);
  expect((await watch.next()).value).toBeUndefined();

  await writer.db.transaction((tx) => tx.set(orders, "o1", "amount", 30));

  expect((await watch.next()).value).toBe(30);
  await watch.return();
});

everyScene("a client with an old map leaves a cell's expiry to those who can reach it", async (home) => {
  const away = home.another();
  const stale = await home.client();
  const writer = await placed(home, { orders: away });
  await writer.db.transaction((tx) => tx.set(orders, "o1", "amount", 30, ttl));
  await writer.db.close();
  await home.sleep(1000);
  await (await stale.snapshot()).close();

  const { db } = await placed(home, { orders: away });
  await home.sleep(3000);

  expect(db.stats().expiredCells).toBe(1);
});

everyScene("overdue cells on a store that hangs hold up neither expiry at home nor snapshots", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away });
  await db.transaction((tx) => {
    tx.set(orders, "o1", "amount", 30, ttl);
    tx.set(accounts, "wang", "balance", 70, ttl);
  });
  await home.rest();
  const { run } = away.store;
  away.store.run = () => new Promise(() => {});

  await home.sleep(3000);
  expect(db.stats().expiredCells).toBe(1);
  expect(await home.msTaken(() => db.snapshot())).toBeLessThan(8000);
  expect(await home.msTaken(() => db.snapshot())).toBeLessThan(2100);
  const snapshot = await db.snapshot();

  away.store.run = run;
  expect(await codeOf(amount(snapshot))).toBe("CONFLICT");
  expect(await amount(db)).toBeUndefined();
});

everyScene("a snapshot waits for every page of overdue cells on another store", async (home) => {
  const { db } = await placed(home, { orders: home.another() }, { tuning: { pageRecords: 2 } });
  await db.transaction((tx) => [..."abcdef"].map((row) => tx.set(orders, row, "amount", 30, { ttlMs: 100 })));
  await home.sleep(101);

  const snapshot = await db.snapshot();

  expect(await snapshot.get(orders, "f", "amount")).toBeUndefined();
});

scene("a client with an old map leaves a computed index whose entries it cannot reach as it was", async (home) => {
  const stale = await home.client();
  const { db } = await placed(home, { "accounts.balance.by": home.another() });
  const column = indexedColumn(accounts, "balance", { by: { key: String } });
  await db.transaction((tx) => column.set(tx, "li", 1));

  await expect(stale.dropIndex(accounts, "balance.by")).rejects.toMatchObject(naming("accounts.balance.by"));

  expect(await codeOf(db.transaction((tx) => column.set(tx, "wang", 2)))).toBe("ok");
});
