import { observer } from "percolator-kv";
import { expect, onTestFinished } from "vitest";
import { after, balance, balanceNow, bank, lockBalance, remove, write, writing } from "../hazards/bank.js";
import { doing, locking, nth, reading, unlocking } from "../hazards/calls.js";
import { deadAfterMs, scene } from "../hazards/stage.js";
import { accounts, balances, balancesIn, codeOf, setBalances, things } from "../suite/site.js";

scene("a recovered owner does not bring back a secondary that was deleted and collected", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const prewrite = owner.wire.intercept(locking("li"));
  const commit = codeOf(owner.db.transaction((tx) => write(tx, after)));
  await prewrite.land();
  expect(await balances(other)).toEqual(after);
  await remove(other, "li");
  await stage.rest();
  // Its lease lapses while its other calls still get through.
  owner.process.skewMs = -deadAfterMs;
  const lookAtPrimary = owner.wire.intercept(reading("wang"));
  await stage.sleep(2100);
  await other.gc({ keepMs: 0 });
  expect(await stage.head("li")).toBeUndefined();

  await prewrite.fail();
  await stage.rest();
  await lookAtPrimary.release();
  await commit;
  await stage.rest();

  expect(await balances(other)).toEqual({ wang: 70 });
});

scene("a scan that meets a recovered write leaves no rejection unhandled", async (stage) => {
  const other = await bank(stage);
  await (await writing(other, { li: 1 })).flush();
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await setBalances(owner.db, { wang: 70 });
  await death;
  const tx = await other.begin();
  await balanceNow(other, "wang");
  const unhandled: unknown[] = [];
  const note = (error: unknown) => unhandled.push(error);
  process.on("unhandledRejection", note);

  expect(await codeOf(balancesIn(tx))).toBe("CONFLICT");
  await tx.rollback();
  await stage.rest();
  // Node reports rejections only once virtual time stands still.
  onTestFinished(async () => {
    await new Promise(setImmediate);
    process.off("unhandledRejection", note);
    expect(unhandled).toEqual([]);
  });
});

scene("a read that travelled with a timestamp that was given up on is made again", async (stage) => {
  const other = await bank(stage);
  const reader = await stage.actor({ timeoutMs: 2000 });
  // Node's timers count whole milliseconds, and so can fire a fraction early.
  const { timer } = reader.process;
  reader.process.timer = (delayMs, kind, callback) => timer(delayMs - 0.5, kind, callback);
  const read = reader.wire.intercept(reading("wang"));
  const startedMs = stage.time.nowMs;
  const total = reader.db.transaction(async (tx) => {
    // The function computes for a while first.
    stage.time.nowMs += 5;
    return ((await balance(tx, "wang")) ?? 0) + ((await balance(tx, "li")) ?? 0);
  });
  await read.land();
  await setBalances(other, after);
  await stage.sleep(startedMs + 2002 - stage.time.nowMs);
  await read.release();

  expect(await total).toBe(150);
});

scene("a write that follows an unawaited flush and row delete survives both", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    write(tx, { li: 1 });
    const steps = [tx.flush(), tx.deleteRow(accounts, "wang")];
    write(tx, { wang: 7 });
    await Promise.all(steps);
  });
  expect(await balances(db)).toEqual({ wang: 7, li: 1 });
});

scene("a flush that waited its turn does not put an older write over a newer one", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    write(tx, { wang: 1 });
    const flushes = Promise.all([tx.flush(), tx.flush()]);
    write(tx, { wang: 2 });
    await balance(tx, "li");
    await tx.savepoint(() => flushes);
  });
  expect(await balanceNow(db, "wang")).toBe(2);
});

scene("a locking read sees the last flush, though an earlier read was answered late", async (stage) => {
  await bank(stage);
  const owner = await stage.actor({ tuning: { keptHeads: 2 } });
  const tx = await writing(owner.db, { li: 1, wang: 1 });
  await tx.flush();
  const read = owner.wire.intercept(reading("wang"));
  const early = balance(tx, "wang");
  await read.land();
  for (const writes of [{ wang: 2, a: 0 }, { b: 0 }]) {
    write(tx, writes);
    await tx.flush();
  }
  await read.release();
  expect(await early).toBe(1);

  expect(await lockBalance(tx, "wang")).toBe(2);
});

scene("half of a savepoint is never committed", async (stage) => {
  const db = await bank(stage);
  await codeOf(
    db.transaction(async (tx) => {
      const refused = tx.savepoint(() => Promise.reject(new Error("no funds")));
      const transfer = tx.savepoint(async () => {
        write(tx, { wang: 70 });
        write(tx, { li: ((await balance(tx, "li")) ?? 0) + 30 });
      });
      await Promise.all([refused, transfer]).catch(() => {});
    }),
  );
  const { wang, li } = await balances(db);
  expect(wang + li).toBe(150);
});

scene("a delete is not processed again by a run that straddles the collection of its ack", async (stage) => {
  const other = await bank(stage);
  const runs = observer("runs", accounts, "balance", async (tx, { row, value }) => {
    if (value === undefined) tx.set(things, "deletes", row, Number((await tx.get(things, "deletes", row)) ?? 0) + 1);
  });
  const first = await other.startWorker([runs]);
  await other.settled();
  await first.close();
  await remove(other, "li");
  await stage.rest();

  // It reads the notification, and hears of it only after another worker has done the work.
  const slow = await stage.actor();
  const page = slow.wire.intercept(doing("scan", "notifications"));
  await slow.db.startWorker([runs]);
  await page.land();
  slow.process.freeze();
  await stage.sleep(3100);
  const second = await other.startWorker([runs]);
  await other.settled();
  await second.close();
  const collector = await stage.actor();
  const sweep = collector.wire.intercept(doing("scan", "heads"));
  const collecting = collector.db.gc({ keepMs: 0 });
  await sweep.arrived;

  const ack = slow.wire.intercept((op) => reading("li")(op) && "row" in op && op.row.startsWith("h\x1e"));
  slow.process.thaw();
  await page.release();
  await ack.arrived;
  await sweep.release();
  await collecting;
  await ack.release();
  await stage.rest();

  expect(await other.transaction((tx) => tx.get(things, "deletes", "li"))).toBe(1);
});

scene("a new observer hears of a delete whose put it was shown by a weak notification", async (stage) => {
  const other = await bank(stage);
  await other.startWorker([observer("unrelated", things, "x", () => {})]);
  const writer = await stage.actor();
  const commitPoint = writer.wire.intercept(unlocking("wang"));
  const removal = remove(writer.db, "wang");
  await commitPoint.arrived;

  const host = await stage.actor({ tuning: { pageRecords: 1 } });
  const secondPage = host.wire.intercept(nth(2, doing("scan", "heads")));
  const firstPage = host.wire.intercept(doing("scan", "heads"));
  const copy = observer("copy", accounts, "balance", (tx, { row, value }) =>
    value === undefined ? tx.delete(things, "copy", row) : tx.set(things, "copy", row, value),
  );
  await host.db.startWorker([copy]);
  await other.transaction((tx) => tx.notify(accounts, "wang", "balance"));
  await firstPage.release();
  await secondPage.arrived;
  await stage.rest();
  await commitPoint.release();
  await removal;
  await secondPage.release();
  await other.settled();

  expect(await other.transaction((tx) => tx.getRow(things, "copy"))).toEqual({ li: 50 });
});
