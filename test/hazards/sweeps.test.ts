import { expect } from "vitest";
import { balances, codeOf, setBalances, things } from "../suite/site.js";
import { after, bank, before, lockBalance, remove, write, writing } from "./bank.js";
import { doing, unlocking } from "./calls.js";
import { column, countRuns, register } from "./counting.js";
import { deadAfterMs, scene } from "./stage.js";

const now = { keepMs: 0 };

scene("the collector keeps the value of a cell that was last used as an unchanged primary", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    await lockBalance(tx, "wang");
    write(tx, { li: 80 });
  });

  await db.gc(now);

  expect(await balances(db)).toEqual({ wang: before.wang, li: 80 });
});

scene("the ack of a delete is kept while a notification could have it processed again", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  await setBalances(db, { wang: 1 });
  await register(db, [countRuns]);
  await remove(db, "wang");
  const death = worker.die("before", doing("remove", "notifications"));
  await worker.db.startWorker([countRuns]);
  await death;
  await stage.sleep(deadAfterMs);
  expect(await column(db, "runs")).toEqual({ wang: 2 });

  await db.gc(now);
  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 2 });
});

scene("a dead long value is collected though a page of live ones lies before it", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2 } });
  await db.transaction((tx) => {
    for (const row of ["a", "b", "c", "d"]) tx.set(things, row, "text", "x".repeat(5000));
  });
  await db.transaction((tx) => tx.set(things, "d", "text", "short"));
  expect(await stage.records("data")).toHaveLength(4);

  await db.gc(now);

  expect(await stage.records("data")).toHaveLength(3);
});

scene("the collector rolls forward a secondary whose primary holds no lock", async (stage) => {
  const db = await bank(stage);
  const owner = await stage.actor();
  void (await writing(owner.db, after)).commit();
  await owner.die("after", unlocking("wang"));
  await stage.sleep(deadAfterMs);

  await db.gc(now);

  expect(await balances(db)).toEqual(after);
});

scene("the collector removes the copies that a removed observer kept", async (stage) => {
  const db = await bank(stage);
  await register(db, [countRuns]);
  await db.removeObserver(countRuns.name);

  await db.gc(now);

  const tables = new Set((await stage.heads()).map(({ cell }) => cell.table));
  expect([...tables]).toEqual(["accounts", "sums"]);
});

scene("the collector spares a live lock on a cell that has no value yet", async (stage) => {
  const db = await bank(stage);
  const tx = await writing(db, { wang: 70, zhao: 30 });
  await tx.flush();
  await db.gc({ keepMs: 0 });
  await tx.commit();

  expect(await balances(db)).toEqual({ wang: 70, li: 50, zhao: 30 });
});

scene("a secondary is rolled forward though its transaction began just at the line of pruning", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  const tx = await writing(owner.db, after);
  await owner.db.gc(now);
  expect((await stage.control()).pruneBelow).toBe(tx.startTs);
  const death = owner.die("before", unlocking("li"));
  await tx.commit();
  await death;

  expect(await balances(db)).toEqual(after);
});

scene("a collection fails if the store refuses to remove a dead head", async (stage) => {
  const [db, collector] = [await bank(stage), await stage.actor({ timeoutMs: 1000 })];
  await remove(db, "wang");
  await stage.rest();
  collector.wire.refuses = doing("remove", "heads");

  expect(await codeOf(collector.db.gc(now))).toBe("STORE_UNAVAILABLE");
  expect(await stage.head("wang")).toBeDefined();
});
