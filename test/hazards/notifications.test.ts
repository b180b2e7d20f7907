import { observer } from "percolator-kv";
import { expect } from "vitest";
import { controlKey } from "../../src/encoding/keys.js";
import { accounts, codeOf, setBalances } from "../suite/site.js";
import { after, write } from "./bank.js";
import { doing, type Match, nth } from "./calls.js";
import { add, chain, column, countRuns, ones, register } from "./counting.js";
import { scene } from "./stage.js";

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
