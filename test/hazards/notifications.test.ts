import { observer } from "percolator-kv";
import { expect } from "vitest";
import { controlKey, workersRow } from "../../src/encoding/keys.js";
import { accounts, codeOf, setBalances } from "../suite/site.js";
import { after, balanceNow, bank, lockBalance, remove, write, writing } from "./bank.js";
import { doing, fencing, locking, type Match, nth, unlocking } from "./calls.js";
import { add, chain, column, countRuns, ones, register } from "./counting.js";
import { deadAfterMs, lockTtlMs, scene } from "./stage.js";

const writingNotification: Match = (call) =>
  doing("swap", "notifications")(call) || doing("put", "notifications")(call);

const changingRegistry: Match = (call) => call.kind === "swap" && call.row === controlKey.row;

scene("the collector spares the notifications of an observer that came during its pass", async (stage) => {
  const [db, collector] = [await stage.client(), await stage.actor()];
  const sweep = collector.wire.intercept(doing("scan", "notifications"));
  const collection = collector.db.gc({ keepMs: 0 });
  await sweep.arrived;
  await register(db, [countRuns]);
  await setBalances(db, after);

  await sweep.release();
  await collection;
  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("a change made while the one before it is being set aside gets a fresh try", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  const picky = observer("picky", accounts, "balance", (tx, { row, value = 0 }) => {
    if (value < 0) throw new Error("cannot digest");
    return add(tx, row, "copy", value);
  });
  await register(db, [picky]);
  await setBalances(db, { wang: -1 });
  const settingAside = worker.wire.intercept(writingNotification);
  await worker.db.startWorker([picky], { maxAttempts: 1 });
  await settingAside.arrived;

  await setBalances(db, { wang: 2 });
  await settingAside.release();

  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "copy")).toEqual({ wang: 2 });
});

scene("a weak notification is served though the record of its commit was collected", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  await db.transaction((tx) => {
    write(tx, { wang: 1 });
    tx.notify(accounts, "li", "balance");
  });
  await setBalances(db, { wang: 2 });
  await db.gc({ keepMs: 0 });
  expect((await stage.head("wang"))?.writes).toHaveLength(1);

  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("a weak notification is tried again after its handler has thrown", async (stage) => {
  const db = await stage.client();
  let tries = 0;
  const flaky = observer("flaky", accounts, "balance", (tx, { row }) => {
    if (++tries === 1) throw new Error("not yet");
    return add(tx, row, "runs", 1);
  });
  await register(db, [flaky]);
  await db.transaction((tx) => tx.notify(accounts, "wang", "balance"));

  await register(db, [flaky]);

  expect(await column(db, "runs")).toEqual({ wang: 1 });
});

scene("workers that run different observers each serve all the rows of their own", async (stage) => {
  const [db, first, second] = [await stage.client(), await stage.client(), await stage.client()];
  await register(db, [countRuns, ...chain]);
  await first.startWorker([countRuns]);
  await second.startWorker(chain);

  await setBalances(db, ones(12));

  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "runs")).toEqual(ones(12));
  expect(await column(db, "total")).toEqual({ all: 12 });
});

scene("a change made behind the scan of a backfill that is not yet complete is processed", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  await setBalances(db, { wang: 1 });
  const completion = worker.wire.intercept(nth(2, changingRegistry));
  await worker.db.startWorker([countRuns]);
  await completion.arrived;
  expect(await db.observers()).toMatchObject([{ backfilled: false }]);

  await setBalances(db, { li: 1 });
  await completion.release();
  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("a write to a cell that was locked first notifies its observers", async (stage) => {
  const db = await bank(stage);
  await register(db, [countRuns]);

  await db.transaction(async (tx) => write(tx, { wang: (await lockBalance(tx, "wang")) - 30 }));
  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 2, li: 1 });
});

scene("a weak notification waits for a transaction that a reader has pushed", async (stage) => {
  const [db, owner] = [await stage.client(), await stage.actor()];
  await register(db, [countRuns]);
  const tx = await writing(owner.db, { wang: 1 });
  tx.notify(accounts, "li", "balance");
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = tx.commit();
  await commitPoint.arrived;
  expect(await balanceNow(db, "wang")).toBeUndefined();
  await db.startWorker([countRuns]);
  await stage.rest();

  await commitPoint.release();
  await commit;
  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("a delete is processed once though its notification outlives the worker", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  await setBalances(db, { wang: 1 });
  await register(db, [countRuns]);
  await remove(db, "wang");
  const death = worker.die("before", doing("remove", "notifications"));
  await worker.db.startWorker([countRuns]);
  await death;
  await stage.sleep(deadAfterMs);

  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 2 });
});

scene("a worker with all its slots taken goes on working after another joins", async (stage) => {
  const [db, joiner] = [await stage.client(), await stage.client()];
  const slow = observer("slow", accounts, "balance", async (tx, { row }) => {
    await stage.sleep(500);
    await add(tx, row, "runs", 1);
  });
  await register(db, [slow]);
  await setBalances(db, ones(20));
  await db.startWorker([slow], { concurrency: 1 });
  await stage.rest();

  await joiner.startWorker([slow], { concurrency: 1 });

  expect(await codeOf(db.settled())).toBe("ok");
  expect(await column(db, "runs")).toEqual(ones(20));
});

scene(
  "an async writer that dies with its locks in place commits nothing without its weak notification",
  async (stage) => {
    const db = await bank(stage);
    await db.startWorker([countRuns]);
    await db.settled();
    const owner = await stage.actor({ commit: "async" });
    const tx = await writing(owner.db, { wang: 70 });
    tx.notify(accounts, "li", "balance");
    void codeOf(tx.commit());
    await owner.die("after", locking("wang"));
    await stage.sleep(deadAfterMs);

    const runs = (await balanceNow(db, "wang")) === 70 ? 2 : 1;
    await db.settled();
    expect(await column(db, "runs")).toEqual({ wang: runs, li: runs });
  },
);

scene("a backfill whose worker dies at a notification is taken up at that page", async (stage) => {
  const [db, worker] = [await bank(stage), await stage.actor({ tuning: { pageRecords: 1 } })];
  void codeOf(worker.db.startWorker([countRuns]));
  await worker.die("before", writingNotification);
  await stage.sleep(deadAfterMs);

  await db.startWorker([countRuns]);
  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
});

scene("no run commits after its observer's removal has returned, however slow its fence is", async (stage) => {
  const [remover, host] = [await stage.actor(), await stage.actor()];
  await register(remover.db, [countRuns]);
  await setBalances(remover.db, { wang: 1 });
  await stage.rest();
  const commitPoint = host.wire.intercept(unlocking("wang"));
  await host.db.startWorker([countRuns]);
  await commitPoint.arrived;

  remover.wire.refuses = fencing("wang");
  stage.time.after(1000, () => {
    remover.wire.refuses = () => false;
  });
  await remover.db.removeObserver(countRuns.name);
  await commitPoint.release();
  await stage.rest();

  expect(await column(host.db, "runs")).toEqual({});
});

scene("a worker that closes at any moment of saying that it is alive keeps no share", async (stage) => {
  const db = await stage.client();
  for (let afterMs = lockTtlMs / 3 - 5; afterMs < lockTtlMs / 3 + 10; afterMs++) {
    const worker = await db.startWorker([]);
    await stage.sleep(afterMs);
    await worker.close();
    await stage.sleep(50);
    expect((await stage.records("meta")).filter(({ row }) => row === workersRow)).toEqual([]);
  }
});

for (const fate of ["is lost", "is late", "gets no reply"]) {
  scene(`a worker that closes keeps no share if its last sign of life ${fate}`, async (stage) => {
    const { db, wire } = await stage.actor();
    const worker = await db.startWorker([]);
    const renewal = wire.intercept((call) => call.kind === "put" && call.row === workersRow);
    await (fate === "gets no reply" ? renewal.land() : renewal.arrived);

    await Promise.all([worker.close(), fate === "is late" && stage.rest().then(() => renewal.release())]);

    expect((await stage.records("meta")).filter(({ row }) => row === workersRow)).toEqual([]);
  });
}
