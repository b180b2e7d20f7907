import { observer } from "percolator-kv";
import { expect } from "vitest";
import { observerPrefix, progressRow, workersRow } from "../../src/encoding/keys.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";
import { after, balance, bank, remove, write, writing } from "./bank.js";
import { changingData, doing, nth, reading, unlocking } from "./calls.js";
import { add, chain, column, countRuns, ones, register, sums } from "./counting.js";
import { deadAfterMs, scene } from "./stage.js";

scene("a change whose writer died after the commit point is processed (apache/accumulo-fluo#642)", async (stage) => {
  const other = await stage.client();
  await register(other, [countRuns]);
  const owner = await stage.actor();
  void (await writing(owner.db, after)).commit();
  await owner.die("after", unlocking("wang"));
  expect(await stage.lockedRows()).toEqual(["li"]);
  expect(await stage.records("notifications")).toHaveLength(2);

  await other.startWorker([countRuns]);
  await other.settled();

  expect(await column(other, "runs")).toEqual({ wang: 1, li: 1 });
  expect(other.stats().rolledForward).toBe(1);
});

scene("a chain adds up though workers die at every write (apache/accumulo-fluo#456)", async (stage) => {
  const db = await stage.client();
  await register(db, chain);
  let deathsWithLocks = 0;
  for (let step = 1, died = true; died; step++) {
    for (const moment of ["before", "after"] as const) {
      const input = { wang: 10 * step + moment.length };
      await setBalances(db, input);
      await stage.rest();
      const doomed = await stage.actor({ lockTtlMs: 60 });
      const death = doomed.die(moment, nth(step, changingData)).then(() => true);
      await doomed.db.startWorker(chain);
      died = await Promise.race([death, stage.sleep(100).then(() => false)]);
      doomed.process.kill();
      // The sweep ends at the first step past the chain's last write.
      expect(doomed.wire.disarm()).toBe(died ? 0 : 1);
      if (!died) expect(await column(db, "total"), "a worker that is spared finishes").toEqual({ all: input.wang });
      if ((await stage.lockedRows()).length > 0) deathsWithLocks++;

      const heir = await db.startWorker(chain);
      await db.settled();
      await heir.close();

      expect(await column(db, "total"), `${moment} write ${step}`).toEqual({ all: input.wang });
    }
  }
  expect(deathsWithLocks).toBeGreaterThan(10);
});

for (const moment of ["the handler runs", "the notification is being removed"]) {
  scene(`a change made while ${moment} is processed too (apache/accumulo-fluo#415)`, async (stage) => {
    const [db, worker] = [await stage.client(), await stage.actor()];
    const seen: unknown[] = [];
    const watch = observer("watch", accounts, "balance", async (_tx, { previous, value }) => {
      if (seen.push([previous, value]) === 1 && moment === "the handler runs") await setBalances(db, { wang: 2 });
    });
    await register(db, [watch]);
    await setBalances(db, { wang: 1 });
    const removal = worker.wire.intercept(doing("remove", "notifications"));
    // A serializable run would start again, and see only the newer value.
    await worker.db.startWorker([watch], { isolation: "snapshot" });
    await removal.arrived;
    if (moment !== "the handler runs") await setBalances(db, { wang: 2 });

    await removal.release();
    await db.settled();

    expect(seen).toEqual([
      [undefined, 1],
      [1, 2],
    ]);
  });
}

scene(
  "a notification outlives runs that came before its change was committed (apache/accumulo-fluo#415)",
  async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor()];
    await register(db, [countRuns]);
    await db.startWorker([countRuns]);
    const commitPoint = owner.wire.intercept(unlocking("wang"));
    const commit = setBalances(owner.db, after);
    await stage.sleep(1500);
    expect(db.stats().passedLocks).toBeGreaterThan(0);

    await commitPoint.release();
    await commit;
    await db.settled();

    expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
  },
);

scene("discarded runs of a handler do not hold back the safe point (apache/accumulo-fluo#415)", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.client()];
  let runs = 0;
  const loser = observer("loser", accounts, "balance", async (tx) => {
    await add(tx, `run ${++runs}`, "n", 1);
    if (runs <= 3) await db.transaction((rival) => add(rival, `run ${runs}`, "n", 1));
  });
  await worker.startWorker([loser]);
  await setBalances(db, { wang: 1 });
  await db.settled();
  const later = await db.begin();
  await later.rollback();

  await db.gc({ keepMs: 0 });

  expect(runs).toBe(4);
  expect((await stage.control()).safePoint).toBeGreaterThan(later.startTs);
});

scene("settled is not fooled by work that appears behind its scan (apache/accumulo-fluo#434)", async (stage) => {
  const [db, waiter, worker] = [await stage.client(), await stage.actor(), await stage.client()];
  await register(db, chain.toReversed());
  await setBalances(db, { wang: 5 });
  const [, copy] = (await stage.control()).observers;
  // The scan for "total" finds nothing yet. That for "copy" lands once its notification is gone.
  const copyScan = waiter.wire.intercept(
    (call) => call.kind === "scan" && call.start.row.startsWith(observerPrefix(copy.id)),
  );
  const settled = codeOf(waiter.db.settled());
  await copyScan.arrived;
  await worker.startWorker([chain[0]]);
  await stage.rest();
  expect(await copyScan.land()).toMatchObject({ records: [] });
  await copyScan.release();

  expect(await Promise.race([settled, stage.sleep(1000).then(() => "waiting")])).toBe("waiting");

  await worker.startWorker([chain[1]]);
  expect(await settled).toBe("ok");
  expect(await column(db, "total")).toEqual({ all: 5 });
});

scene("a cell whose handler always throws holds up no other (apache/accumulo-fluo#516)", async (stage) => {
  const db = await stage.client();
  const triesMs: number[] = [];
  const picky = observer("picky", accounts, "balance", async (tx, { row }) => {
    await add(tx, row, "runs", 1);
    if (row !== "poison") return;
    triesMs.push(stage.time.nowMs);
    throw new Error("cannot digest");
  });
  await setBalances(db, { poison: 1, ...ones(20) });
  await db.startWorker([picky], { concurrency: 1 });
  await stage.sleep(500);
  expect(await column(db, "runs")).toEqual(ones(20));

  await expect(db.settled()).rejects.toMatchObject({
    code: "OBSERVER_FAILED",
    message: expect.stringMatching(/picky.*poison.*cannot digest/),
  });

  expect(triesMs).toHaveLength(8);
  expect(triesMs[7] - triesMs[6]).toBeGreaterThan(5 * (triesMs[1] - triesMs[0]));
  expect(await stage.records("notifications")).toHaveLength(1);
  expect(await collect(db.failures())).toMatchObject([{ row: "poison", attempts: 8, error: "cannot digest" }]);
});

scene("the acks of deleted cells are collected with them (apache/accumulo-fluo#398)", async (stage) => {
  const db = await stage.client();
  const seen: unknown[] = [];
  await db.startWorker([observer("watch", accounts, "balance", (_tx, change) => seen.push(change))]);
  await setBalances(db, ones(50));
  await db.settled();
  expect(await stage.records("heads")).toHaveLength(100);
  await remove(db, ...Object.keys(ones(50)));
  await db.settled();
  await db.gc({ keepMs: 0 });
  expect(await stage.records("heads", "history", "data", "notifications")).toEqual([]);

  await setBalances(db, { "row 7": 2 });
  await db.settled();

  expect(seen.slice(100)).toEqual([{ row: "row 7", column: "balance", value: 2, previous: undefined }]);
});

scene("a delete is processed even if its cell is collected first", async (stage) => {
  const db = await stage.client();
  await setBalances(db, after);
  await register(db, chain);
  await remove(db, "wang");
  await db.gc({ keepMs: 0 });

  await register(db, chain);

  expect(await column(db, "total")).toEqual({ all: 80 });
});

scene("a backlog is drained a page at a time, each read once (apache/accumulo-fluo-recipes#70)", async (stage) => {
  const db = await stage.client();
  const worker = await stage.actor({ tuning: { pageRecords: 16 } });
  let running = 0;
  let mostRunning = 0;
  const dequeue = observer("dequeue", accounts, "balance", async (tx, { row, value }) => {
    mostRunning = Math.max(mostRunning, ++running);
    await stage.sleep(1);
    running--;
    if (value !== undefined) tx.set(sums, row, "runs", (await balance(tx, row)) as number);
  });
  await register(db, [dequeue]);
  await db.transaction((tx) => write(tx, ones(160)));

  const sent = await worker.sends(async () => {
    await worker.db.startWorker([dequeue], { concurrency: 4 });
    await db.settled();
  });

  expect(await column(db, "runs")).toEqual(ones(160));
  expect(mostRunning).toBe(4);
  const scans = sent.filter(doing("scan", "notifications"));
  expect(scans.every(({ limit }) => limit === 16)).toBe(true);
  expect(scans.length).toBeLessThan(160 / 16 + 15);
  expect(new Set(scans.map(({ start }) => start.row)).size).toBeGreaterThanOrEqual(160 / 16);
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

scene("after an outage, the cell that was tried last does not hold up the others by failing on", async (stage) => {
  const db = await stage.client();
  const [rows, served] = [{ a: 1, b: 1, c: 1, d: 1 }, new Set<string>()];
  let [isDown, lastRow] = [true, ""];
  await setBalances(db, rows);
  const call = observer("call", accounts, "balance", (_tx, { row }) => {
    if (isDown) lastRow = row;
    if (row === lastRow) throw new Error("503");
    served.add(row);
  });
  await db.startWorker([call]);
  await stage.sleep(20_000);

  isDown = false;
  await stage.sleep(60_000);

  expect([...served].sort()).toEqual(Object.keys(rows).filter((row) => row !== lastRow));
});

scene("an idle client lists an observer that another has just registered", async (stage) => {
  const idle = await stage.client();
  await register(await stage.client(), [countRuns]);

  expect(await idle.observers()).toMatchObject([{ name: "count-runs", backfilled: true }]);
});

scene("a worker that cannot announce itself fails to start", async (stage) => {
  const { db, wire } = await stage.actor({ timeoutMs: 1000 });
  wire.refuses = (call) => call.kind === "put" && call.row === workersRow;

  expect(await codeOf(db.startWorker([countRuns]))).not.toBe("ok");
});

scene("the trouble of a worker that has died is no longer listed", async (stage) => {
  const [db, doomed] = [await bank(stage), await stage.actor({ timeoutMs: 1000 })];
  await doomed.db.startWorker([observer("hang", accounts, "balance", () => new Promise(() => {}))]);
  await stage.sleep(5000);
  expect((await db.observers())[0].error).toMatch(/has hung/);

  doomed.process.kill();
  await stage.sleep(deadAfterMs);

  expect((await db.observers())[0].error).toBeUndefined();
});

scene("a removed observer leaves no progress record", async (stage) => {
  const db = await bank(stage);
  const marks = async () => (await stage.records("meta")).filter(({ row }) => row === progressRow);
  await register(db, [countRuns]);
  expect(await marks()).toHaveLength(1);

  await db.removeObserver(countRuns.name);

  expect(await marks()).toEqual([]);
});
