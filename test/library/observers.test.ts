import { type Database, everyColumn, observer } from "percolator-kv";
import { expect } from "vitest";
import { readControl } from "../../src/io/control.js";
import { notify } from "../../src/io/notifications.js";
import { Session } from "../../src/io/session.js";
import { after, remove, write, writing } from "../hazards/bank.js";
import { doing, locking, nth, unlocking } from "../hazards/calls.js";
import { add, chain, column, countRuns, ones, register, sums } from "../hazards/counting.js";
import { lockTtlMs, scene } from "../hazards/stage.js";
import { accounts, codeOf, collect, setBalances, things } from "../suite/site.js";

const total = (clients: Database[], counter: "observerRuns" | "conflicts") =>
  clients.reduce((sum, db) => sum + db.stats()[counter], 0);

scene("changes collapse, and previous is what that observer last processed", async (stage) => {
  const db = await stage.client();
  const seen: Record<string, string[]> = { eager: [], lazy: [] };
  const [eager, lazy] = Object.keys(seen).map((name) =>
    observer(name, accounts, "balance", (_tx, { previous, value }) => seen[name].push(`${previous} to ${value}`)),
  );
  await register(db, [lazy]);
  for (const [index, wang] of [1, 2, 2, undefined, 3].entries()) {
    await db.transaction((tx) => write(tx, { wang }));
    const worker = await db.startWorker(index % 4 === 0 ? [eager, lazy] : [eager]);
    await stage.rest();
    await worker.close();
  }
  expect(seen).toEqual({
    eager: ["undefined to 1", "1 to 2", "2 to 2", "2 to undefined", "undefined to 3"],
    lazy: ["undefined to 1", "1 to 3"],
  });
});

scene("a put and a delete that collapse run the handler once, even after a collection", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  await setBalances(db, { wang: 1 });
  await remove(db, "wang");
  await db.gc({ keepMs: 0 });

  await register(db, [countRuns]);

  expect(await column(db, "runs")).toEqual({ wang: 1 });
});

scene("an observer hears of its column, or of every column, and of no other table", async (stage) => {
  const db = await stage.client();
  const count = (name: string, watched) =>
    observer(name, things, watched, (tx, { column }) => add(tx, column, name, 1));
  await db.transaction((tx) => tx.setRow(things, "old", { a: 1, b: 1 }));
  await db.startWorker([count("one", "a"), count("every", everyColumn)]);
  await db.transaction((tx) => {
    tx.setRow(things, "new", { a: 1, "": 1 });
    tx.set(accounts, "new", "a", 1);
  });
  await db.settled();
  expect([await column(db, "one"), await column(db, "every")]).toEqual([{ a: 2 }, { a: 2, b: 1, "": 1 }]);
});

scene("a backfill whose worker died goes on from where it was", async (stage) => {
  const db = await stage.client();
  await setBalances(db, ones(100));
  const [doomed, heir] = [
    await stage.actor({ tuning: { pageRecords: 10 } }),
    await stage.actor({ tuning: { pageRecords: 10 } }),
  ];
  void doomed.db.startWorker([countRuns]);
  await doomed.die("before", nth(8, doing("scan", "heads")));
  expect(await db.observers()).toMatchObject([{ backfilled: false }]);
  expect(await codeOf(db.settled({ timeoutMs: 100 }))).toBe("TIMEOUT");

  const sent = await heir.sends(() => heir.db.startWorker([countRuns]).then(() => db.settled()));

  expect(sent.filter(doing("scan", "heads"))).toHaveLength(3);
  expect(await column(db, "runs")).toEqual(ones(100));
});

for (const commit of ["two-phase", "async"] as const) {
  scene(`a new observer hears of a commit that had looked at the registry before it (${commit})`, async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor({ commit })];
    const commitPoint = owner.wire.intercept(unlocking("wang"));
    const committed = setBalances(owner.db, after);
    await commitPoint.arrived;
    await db.startWorker([countRuns]);
    await stage.sleep(30);

    await commitPoint.release();
    await committed;
    await db.settled();

    expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
  });
}

scene("four workers share a backlog, with few collisions", async (stage) => {
  const db = await stage.client();
  const workers = await Promise.all([1, 2, 3, 4].map(() => stage.client()));
  for (const worker of workers) await worker.startWorker([countRuns]);
  await stage.sleep(lockTtlMs);

  await setBalances(db, ones(200));
  await db.settled();

  expect(await column(db, "runs")).toEqual(ones(200));
  for (const worker of workers) expect(worker.stats().observerRuns).toBeGreaterThan(25);
  expect(total(workers, "observerRuns")).toBe(200);
  expect(total(workers, "conflicts")).toBeLessThan(200 / 20);
});

scene("workers that start together on a backlog soon stop colliding", async (stage) => {
  const db = await stage.client();
  await register(db, [countRuns]);
  await setBalances(db, ones(200));
  const workers = await Promise.all([1, 2, 3, 4].map(() => stage.client()));
  const startedMs = stage.time.nowMs;
  const lateRows: string[] = [];
  const slow = observer(countRuns.name, accounts, "balance", async (tx, { row }) => {
    if (stage.time.nowMs > startedMs + lockTtlMs / 2) lateRows.push(row);
    await stage.sleep(100);
    await add(tx, row, "runs", 1);
  });

  for (const worker of workers) await worker.startWorker([slow], { concurrency: 2 });
  await db.settled();

  expect(await column(db, "runs")).toEqual(ones(200));
  expect(lateRows.length).toBeGreaterThan(50);
  expect(new Set(lateRows).size).toBeGreaterThan(0.95 * lateRows.length);
});

for (const [fate, limitMs] of [
  ["dies", 2 * lockTtlMs],
  ["is closed", lockTtlMs / 2],
] as const) {
  scene(`a worker takes over the share of one that ${fate}`, async (stage) => {
    const [db, leaver] = [await stage.client(), await stage.actor()];
    const [, worker] = [await db.startWorker([countRuns]), await leaver.db.startWorker([countRuns])];
    await stage.sleep(lockTtlMs);
    await (fate === "dies" ? leaver.process.kill() : worker.close());

    await setBalances(db, ones(40));

    expect(await stage.msTaken(() => db.settled())).toBeLessThan(limitMs);
    expect(await column(db, "runs")).toEqual(ones(40));
  });
}

scene(
  "an idle worker costs a few requests a second, and a commit of its own client wakes it at once",
  async (stage) => {
    const { db, wire } = await stage.actor();
    let calledMs = 0;
    await db.startWorker([observer("watch", accounts, "balance", () => (calledMs = stage.time.nowMs))]);
    await stage.sleep(5000);
    const before = wire.batches.length;
    await stage.sleep(20_000);
    expect((wire.batches.length - before) / 20).toBeLessThan(5);

    for (const [writer, limitMs] of [
      [db, 10],
      [await stage.client(), 600],
    ] as const) {
      await setBalances(writer, after);
      const committedMs = stage.time.nowMs;
      await stage.sleep(5000);
      expect(calledMs).toBeGreaterThan(committedMs);
      expect(calledMs - committedMs).toBeLessThan(limitMs);
    }
  },
);

scene("closing a worker lets its runs commit, and leaves the rest to the next", async (stage) => {
  const db = await stage.client();
  const slow = { ...countRuns, handler: (tx, change) => stage.sleep(100).then(() => countRuns.handler(tx, change)) };
  await setBalances(db, ones(10));
  const worker = await db.startWorker([slow], { concurrency: 4 });
  await stage.rest();

  await worker.close();

  expect(await db.observers()).toMatchObject([{ backlog: 6, failed: 0 }]);
  await register(db, [countRuns]);
  expect(await column(db, "runs")).toEqual(ones(10));
});

scene("a run that closing cuts short is no failure", async (stage) => {
  const db = await stage.client();
  const handler = (_tx, { signal }) =>
    new Promise((_, reject) => signal.addEventListener("abort", () => reject(signal.reason)));
  await setBalances(db, ones(1));
  const worker = await db.startWorker([{ ...countRuns, handler }], { maxAttempts: 1 });
  await stage.rest();

  await worker.close();
  await stage.rest();

  expect(await db.observers()).toMatchObject([{ backlog: 1, failed: 0 }]);
  expect(stage.errors).toEqual([]);
});

const sumUp = observer("sum-up", things, "dirty", async (tx) => {
  tx.set(sums, "all", "total", (await collect(tx.scan(accounts))).length);
});

scene("many writers wake one observer weakly, with no conflict among them", async (stage) => {
  const [db, ...writers] = await Promise.all([1, 2, 3].map(() => stage.client()));
  await db.startWorker([sumUp]);
  const writes = Object.keys(ones(60)).map(async (row, index) => {
    await stage.sleep(index * 20);
    await writers[index % 2].transaction((tx) => {
      write(tx, { [row]: 1 });
      tx.notify(things, "all", "dirty");
    });
  });
  await Promise.all(writes);
  await db.settled();

  expect(await column(db, "total")).toEqual({ all: 60 });
  expect(total(writers, "conflicts")).toBe(0);
  expect(await stage.records("notifications")).toEqual([]);
});

for (const [ending, expected] of [
  ["commits", { all: 2 }],
  ["dies", {}],
] as const) {
  scene(`a weak notification waits for its transaction, which then ${ending}`, async (stage) => {
    const [db, owner] = [await stage.client(), await stage.actor()];
    await db.startWorker([sumUp]);
    const tx = await writing(owner.db, after);
    tx.notify(things, "all", "dirty");
    const commitPoint = owner.wire.intercept(unlocking("wang"));
    const commit = codeOf(tx.commit());
    await stage.sleep(1500);
    expect(await stage.records("notifications")).toHaveLength(1);

    await (ending === "commits" ? commitPoint.release() : owner.process.kill());
    if (ending === "commits") expect(await commit).toBe("ok");
    await db.settled();

    expect(await column(db, "total")).toEqual(expected);
  });
}

scene("a change that was set aside is listed, and runs again when retried or changed", async (stage) => {
  const db = await stage.client();
  let isBroken = true;
  const fragile = observer("fragile", accounts, "balance", async (tx, { row }) => {
    await add(tx, row, "runs", 1);
    if (isBroken) throw new Error(`no ${row} today`);
  });
  await db.startWorker([fragile], { maxAttempts: 2 });
  await setBalances(db, after);
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  const other = await stage.client();
  const failure = { observer: "fragile", table: "accounts", column: "balance", attempts: 2, at: expect.any(Date) };
  expect(await collect(other.failures("fragile"))).toContainEqual({ ...failure, row: "li", error: "no li today" });
  expect(await other.observers()).toMatchObject([{ backlog: 0, failed: 2, lagMs: 0 }]);

  isBroken = false;
  await setBalances(other, { wang: 1 });
  expect(await codeOf(db.settled())).toBe("OBSERVER_FAILED");
  expect(await column(db, "runs")).toEqual({ wang: 1 });
  expect(await other.retryFailures()).toBe(1);
  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 1, li: 1 });
  expect(await collect(db.failures())).toEqual([]);
});

scene("an outage during a run is not held against its handler", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor({ timeoutMs: 1000 })];
  await worker.db.startWorker([countRuns], { maxAttempts: 1 });
  const prewrite = worker.wire.intercept(locking("wang"));
  await setBalances(db, { wang: 1 });
  await prewrite.arrived;
  worker.wire.connected = false;
  await stage.sleep(15_000);
  expect(worker.db.stats().storeRetries).toBeGreaterThan(0);
  expect(await column(db, "runs")).toEqual({});
  worker.wire.connected = true;

  await db.settled();

  expect(await column(db, "runs")).toEqual({ wang: 1 });
});

scene("a removed observer leaves no notification or ack, and its namesake starts afresh", async (stage) => {
  const db = await stage.client();
  await setBalances(db, after);
  await register(db, [countRuns]);
  await setBalances(db, { zhao: 1 });
  const moved = observer(countRuns.name, things, "other", () => {});
  await expect(db.startWorker([moved])).rejects.toThrow(/already watches.*removeObserver/);

  expect([await db.removeObserver(countRuns.name), await db.removeObserver(countRuns.name)]).toEqual([true, false]);
  await remove(db, "zhao");
  expect([await db.observers(), await stage.records("notifications")]).toEqual([[], []]);
  await db.gc({ keepMs: 0 });
  expect(new Set((await stage.heads()).map(({ cell }) => cell.table))).toEqual(new Set(["accounts", "sums"]));

  await register(db, [{ ...countRuns, version: 2 }]);
  expect(await column(db, "runs")).toEqual({ wang: 2, li: 2 });
});

scene("a worker stops running an observer that another client removes", async (stage) => {
  const [db, worker] = [await stage.client(), await stage.actor()];
  const polls = async () => (await worker.sends(() => stage.sleep(lockTtlMs))).filter(doing("scan", "notifications"));
  await worker.db.startWorker([countRuns]);
  expect(await polls()).not.toEqual([]);
  await db.removeObserver(countRuns.name);
  await setBalances(db, after);
  await stage.sleep(lockTtlMs);
  expect(await polls()).toEqual([]);
  expect(await column(db, "runs")).toEqual({});
});

scene("backlog and lag can be read with no worker running", async (stage) => {
  const db = await stage.client();
  await register(db, chain);
  await setBalances(db, ones(30));
  await stage.sleep(5000);
  await setBalances(db, after);
  expect(await (await stage.client()).observers()).toMatchObject([
    { name: "copy", table: "accounts", column: "balance", backlog: 32, lagMs: expect.closeTo(5000, -2) },
    { name: "total", backlog: 0, lagMs: 0 },
  ]);
});

scene("on a timeout, settled names the observers of a cycle and no other", async (stage) => {
  const db = await stage.client({ roundTripMs: 4 });
  const bounce = (from: string, to: string) => observer(from, sums, from, (tx, { row }) => add(tx, row, to, 1));
  await db.startWorker([bounce("ping", "pong"), bounce("pong", "ping"), countRuns]);
  await db.transaction((tx) => add(tx, "ball", "ping", 1).then(() => write(tx, after)));

  const error = await db.settled({ timeoutMs: 2000 }).catch((error) => error);

  expect(error.code).toBe("TIMEOUT");
  expect(error.message.match(/"[^"]+"/g).sort()).toEqual(['"ping"', '"pong"']);
});

scene("one run serves a cell's weak notifications, however many pages they fill", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2 } });
  await (await db.startWorker([sumUp])).close();
  for (const row of Object.keys(ones(40))) {
    await db.transaction((tx) => {
      write(tx, { [row]: 1 });
      tx.notify(things, "all", "dirty");
    });
  }
  await db.startWorker([sumUp]);
  await db.settled();

  expect(await column(db, "total")).toEqual({ all: 40 });
  expect(db.stats().observerRuns).toBe(1);
});

scene("a backlog of weak notifications from transactions that wrote nothing drains in linear time", async (stage) => {
  const scansFor = async (count: number) => {
    const { db, wire } = await stage.another().actor({ tuning: { pageRecords: 2 } });
    await register(db, [sumUp]);
    for (let sent = 0; sent < count; sent++) await db.transaction((tx) => tx.notify(things, "all", "dirty"));
    await db.startWorker([sumUp]);
    await db.settled();
    await db.close();
    return wire.batches.flat().filter(({ kind }) => kind === "scan" || kind === "scanRow").length;
  };

  expect((await scansFor(400)) / (await scansFor(100))).toBeLessThan(6);
});

scene("a weak notification on a later page is not served by a run that skipped the handler", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 2 } });
  await register(db, [sumUp]);
  // What a writer that rolled back leaves: an ordinary notification with nothing to do, and a weak one that is void.
  const session = new Session(db.client);
  const { observers } = await readControl(session);
  const cell = { table: things.name, row: "all", column: "dirty" };
  await notify(session, observers, [cell]);
  await notify(session, observers, [cell], { startTs: await session.timestamp(), primary: { ...cell, row: "gone" } });
  await db.transaction((tx) => {
    write(tx, { wang: 1 });
    tx.notify(things, "all", "dirty");
  });
  await db.startWorker([sumUp]);
  await db.settled();

  expect(await column(db, "total")).toEqual({ all: 1 });
});

scene(
  "a transaction that only notifies gets a run after its commit, though it began before the last",
  async (stage) => {
    const db = await stage.client();
    const slowly: typeof sumUp.handler = async (tx, change) => {
      await sumUp.handler(tx, change);
      await stage.sleep(100);
    };
    await register(db, [sumUp]);
    await db.transaction((tx) => tx.notify(things, "all", "dirty"));
    const late = await db.begin();
    late.notify(things, "all", "dirty");
    await db.startWorker([{ ...sumUp, handler: slowly }]);
    await stage.sleep(50);
    await setBalances(db, { wang: 1 });
    await late.commit();
    await db.settled();

    expect(await column(db, "total")).toEqual({ all: 1 });
  },
);
