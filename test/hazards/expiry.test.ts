import { type Database, observer, type Reads, type Transaction, type TransactionOptions } from "percolator-kv";
import { cellHistory, check, exportBackup, inspectCells, restoreBackup } from "percolator-kv/admin";
import { expect } from "vitest";
import { cellAt } from "../../src/encoding/cell.js";
import { recordReader, seedOf } from "../../src/encoding/record.js";
import { holdsValue } from "../../src/protocol/head.js";
import { isRead } from "../../src/store/room.js";
import { accounts, balances, balancesIn, codeOf, collect, setBalances, things } from "../suite/site.js";
import { balance, lockBalance } from "./bank.js";
import { committing, doing, locking, nth, reading, unlocking } from "./calls.js";
import { atomicScene, everyScene, lockTtlMs, type Stage, scene } from "./stage.js";

/** Over before any client has swept. */
const briefMs = 100;

const lend = (tx: Transaction, row: string, ttlMs = briefMs, value = 1) =>
  tx.set(accounts, row, "balance", value, { ttlMs });
const lent = (db: Database, rows: string[], ttlMs = briefMs, options?: TransactionOptions) =>
  db.transaction((tx) => void rows.map((row) => lend(tx, row, ttlMs)), options);
const stored = async (stage: Stage) => (await stage.heads()).filter(holdsValue).map(({ cell }) => cell.row);
const names = (count: number) => Array.from({ length: count }, (_, at) => `row ${1000 + at}`);

const writers: Record<string, (db: Database) => Promise<unknown>> = {
  "by default": (db) => lent(db, ["a"]),
  "in two phases": (db) => lent(db, ["a"], briefMs, { commit: "two-phase" }),
  async: (db) => lent(db, ["a"], briefMs, { commit: "async" }),
  flushed: (db) => db.transaction((tx) => Promise.all([lend(tx, "a"), tx.flush()])),
  "under a lock": (db) => db.transaction((tx) => lockBalance(tx, "a").then(() => lend(tx, "a"))),
  "in a savepoint": (db) =>
    db.transaction(async (tx) => {
      await tx.savepoint(() => lend(tx, "a"));
      await tx.savepoint(() => Promise.reject(tx.set(accounts, "a", "balance", 2))).catch(() => {});
    }),
  "in a group": async (db) => {
    await Promise.all(names(20).map(() => db.transaction((tx) => balance(tx, "a").then(() => lend(tx, "a")))));
    expect(db.stats().groupCommits).toBeGreaterThan(0);
  },
};

everyScene("however a cell was committed, it goes with no reader and no worker, and leaves nothing", async (outer) => {
  for (const [way, write] of Object.entries(writers)) {
    const stage = outer.another();
    const db = await stage.client();
    await write(db);
    expect(await db.get(accounts, "a", "balance"), way).toBe(1);
    await stage.sleep(briefMs + 2000);
    expect([await stored(stage), await stage.records("reminders"), stage.errors], way).toEqual([[], [], []]);
    await db.close();
  }
});

const readers: Record<string, (db: Database) => Promise<unknown>> = {
  "db.get": (db) => db.get(accounts, "a", "balance"),
  "db.getRow": (db) => db.getRow(accounts, "a"),
  get: (db) => db.transaction((tx) => balance(tx, "a"), { timeoutMs: 0 }),
  scan: async (db) => (await balances(db)).a,
  getForUpdate: (db) => db.transaction((tx) => lockBalance(tx, "a")),
  "a single attempt": (db) => db.transaction((tx) => balance(tx, "a"), { maxAttempts: 1 }),
  snapshot: async (db) => balance(await db.snapshot(), "a"),
  begin: async (db) => lockBalance(await db.begin(), "a"),
  watch: async (db) => (await db.watch((reads) => balance(reads, "a")).next()).value,
  export: async (db) => (await collect(exportBackup(db))).find((line) => line.includes("balance")),
};

everyScene("no new reader sees an overdue cell, and only a committed delete hides it", async (outer) => {
  for (const [way, read] of Object.entries(readers)) {
    const stage = outer.another();
    // The reader has never heard of deadlines.
    const [reader, writer] = [await stage.client(), await stage.client()];
    await lent(writer, ["a"]);
    await stage.sleep(briefMs + 1);
    expect(await stored(stage)).toEqual(["a"]);
    expect([await read(reader), await stored(stage)], way).toEqual([undefined, []]);
    await Promise.all([reader.close(), writer.close()]);
  }
});

everyScene("a reader that began in time keeps the cell, as does a snapshot of the past", async (stage) => {
  const db = await stage.client();
  await lent(db, ["a", "b"]);
  const twice = async (reads: Reads) => [await balance(reads, "a"), await stage.sleep(3000), await balancesIn(reads)];
  const snapshot = await db.snapshot();
  const seen = await Promise.all([twice(snapshot), twice(await db.begin()), db.transaction(twice)]);
  expect(seen).toEqual(Array(3).fill([1, undefined, { a: 1, b: 1 }]));
  expect([await balancesIn(await db.snapshot({ at: snapshot.ts })), await balances(db)]).toEqual([{ a: 1, b: 1 }, {}]);
  expect(db.stats().retries).toBe(0);
});

everyScene("a later write replaces a deadline or removes it, and renewals share one reminder", async (stage) => {
  const db = await stage.client();
  await lent(db, ["renewed", "kept"]);
  await lent(db, ["shortened"], 60_000);
  await lent(db, ["shortened"]);
  await setBalances(db, { kept: 2 });
  for (let renewal = 0; renewal < 10; renewal++) await lent(db, ["renewed"], 5000);
  expect(await stage.records("reminders")).toHaveLength(4);
  await stage.sleep(3000);
  expect(await stored(stage)).toEqual(["kept", "renewed"]);
  await stage.sleep(4000);
  expect(await stored(stage)).toEqual(["kept"]);
});

everyScene("a renewal that lands while the cell is being deleted is spared", async (stage) => {
  const [writer, reader] = [await stage.client(), await stage.actor()];
  await lent(writer, ["a"]);
  await stage.sleep(briefMs + 1);
  const deleting = reader.wire.intercept((call) => committing("a")(call) || locking("a")(call));
  const read = reader.db.get(accounts, "a", "balance");
  await deleting.arrived;
  await writer.transaction((tx) => lend(tx, "a", 60_000, 2));
  await deleting.release();
  expect([await read, await stored(stage)]).toEqual([2, ["a"]]);
});

everyScene("a renewal that lands before the delete takes its snapshot is spared", async (stage) => {
  const [writer, sweeper] = [await stage.client(), await stage.actor()];
  await lent(writer, ["a"]);
  await stage.sleep(briefMs + 1);
  const looking = sweeper.wire.intercept(reading("a"));
  const opening = sweeper.db.snapshot();
  await looking.land();
  await writer.transaction((tx) => lend(tx, "a", 60_000, 2));
  await stage.rest();
  await looking.release();
  expect(await balancesIn(await opening)).toEqual({ a: 2 });
});

everyScene("a transaction that saw a cell cannot commit on it once another has seen it gone", async (stage) => {
  const db = await stage.client();
  await lent(db, ["lease"]);
  const holder = await db.begin();
  holder.set(accounts, "work", "balance", (await balance(holder, "lease")) as number);
  await stage.sleep(briefMs + 1);
  expect(await db.get(accounts, "lease", "balance")).toBeUndefined();
  expect(await codeOf(holder.commit())).toBe("CONFLICT");
});

atomicScene("wrong clocks neither expire a cell nor keep it", async (stage) => {
  const [slow, fast] = [await stage.actor(), await stage.actor()];
  [slow.process.skewMs, fast.process.skewMs] = [-1e9, 1e9];
  await lent(slow.db, ["slow"], 5000);
  await lent(fast.db, ["fast"], 5000);
  await stage.sleep(4900);
  expect(await balances(fast.db)).toEqual({ fast: 1, slow: 1 });
  await stage.sleep(101);
  expect(await balances(slow.db)).toEqual({});
});

atomicScene("a client that was frozen while it read the clock does not see an overdue cell", async (stage) => {
  const [writer, reader] = [await stage.client(), await stage.actor()];
  await lent(writer, ["a"], 5000);
  await writer.close();
  const asking = reader.wire.intercept(({ kind }) => kind === "time");
  const first = reader.db.get(accounts, "a", "balance");
  await asking.land();
  await stage.sleep(6000);
  await asking.release();
  expect([await first, await reader.db.get(accounts, "a", "balance")]).toEqual([1, undefined]);
});

scene("a cell goes though its writer died in an async commit, before the reminder", async (stage) => {
  const [writer, other] = [await stage.actor(), await stage.client()];
  const reminding = writer.wire.intercept(doing("put", "reminders"));
  void lent(writer.db, ["a"], 10_000, { commit: "async" });
  await reminding.arrived;
  writer.process.kill();
  expect(await balances(other)).toEqual({ a: 1 });
  await other.close();
  await stage.client();
  await stage.sleep(12_000);
  expect(await stored(stage)).toEqual([]);
});

everyScene("a reminder stays while its cell is locked, however long that takes", async (stage) => {
  const db = await stage.client();
  const slow = await db.begin();
  lend(slow, "a");
  await slow.flush();
  await stage.sleep(5000);
  expect(await balance(slow, "a")).toBe(1);
  await slow.commit();
  await stage.sleep(2000);
  expect(await stored(stage)).toEqual([]);
});

everyScene("a lock on one overdue cell holds up only those who read that cell", async (stage) => {
  const db = await stage.client();
  await lent(db, ["held", "other"]);
  const holder = await db.begin();
  await lockBalance(holder, "held");
  await stage.sleep(2000);
  expect(await stored(stage)).toEqual(["held"]);
  expect(await codeOf(balance(await db.snapshot(), "held"))).toBe("CONFLICT");
  expect(await stage.msTaken(() => db.snapshot())).toBeLessThan(50);
  const read = db.get(accounts, "held", "balance");
  await stage.sleep(1000);
  lend(holder, "held", 60_000, 2);
  await holder.commit();
  expect(await read).toBe(2);
});

scene("a snapshot waits out a client that died while it deleted an overdue cell", async (stage) => {
  const [db, dying] = [await stage.client(), await stage.actor()];
  await lent(db, ["a"]);
  await stage.sleep(briefMs + 1);
  void dying.db.get(accounts, "a", "balance");
  await dying.die("before", unlocking("a"));
  expect(await stage.msTaken(async () => expect(await balancesIn(await db.snapshot())).toEqual({}))).toBeLessThan(
    2 * lockTtlMs,
  );
});

scene("a reader never hears that the outcome of the delete is unknown", async (stage) => {
  const [db, reader] = [await stage.client(), await stage.actor()];
  await lent(db, ["a"]);
  await db.close();
  await stage.sleep(briefMs + 1);
  const deleting = reader.wire.intercept(unlocking("a"));
  const read = codeOf(reader.db.transaction((tx) => balance(tx, "a"), { timeoutMs: 300 }));
  await deleting.arrived;
  reader.wire.connected = false;
  await deleting.fail();
  expect(await read).toMatch(/TIMEOUT|STORE_UNAVAILABLE/);
  expect(reader.db.stats().unknownCommits).toBe(1);
});

everyScene("a damaged cell keeps no other from going, and no snapshot from opening", async (stage) => {
  const db = await stage.client();
  await lent(db, names(5));
  await stage.rest();
  const { key } = cellAt("accounts", "row 1002", "balance");
  await stage.store.run("percolator", [{ kind: "put", ...key, value: new Uint8Array(9) }]);
  await stage.sleep(briefMs);
  expect(await stage.msTaken(async () => expect((await check(db)).faults).toBe(1))).toBeLessThan(lockTtlMs);
  expect([db.stats().expiredCells, stage.errors[0]]).toMatchObject([4, { code: "CORRUPT" }]);
});

everyScene("when very many fall due, a lone read waits for none, and a scan runs a few times", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 8 } });
  await lent(db, names(200));
  await stage.sleep(briefMs + 1);
  expect(await db.get(accounts, "row 1100", "balance")).toBeUndefined();
  expect(db.stats().expiredCells).toBe(1);
  let runs = 0;
  expect(await db.transaction((tx) => (runs++ < 4 ? balancesIn(tx) : "ran too often"))).toEqual({});
  expect(db.stats().expiredCells).toBe(200);
});

everyScene("the columns of a row that share a deadline go in one commit", async (stage) => {
  const db = await stage.client({ tuning: { pageRecords: 4 } });
  await db.transaction((tx) => names(4).map((row) => tx.setRow(things, row, { a: 1, b: 2, c: 3 }, { ttlMs: briefMs })));
  await stage.sleep(briefMs + 1);
  await db.get(things, "row 1000", "b");
  await stage.sleep(2000);
  const deletes = (await stage.heads()).map(({ cell, writes }) => `${cell.row} ${writes[0].commitTs}`);
  expect([new Set(deletes).size, await stored(stage)]).toEqual([4, []]);
});

everyScene("an observer sees each expiry once, whoever deletes", async (stage) => {
  const clients = [await stage.client(), await stage.client(), await stage.client()];
  const log = observer("log", accounts, "balance", async (tx, { row, value, previous }) => {
    tx.set(things, row, "log", `${(await tx.get(things, row, "log")) ?? ""}${previous}>${value} `);
  });
  await clients[0].startWorker([log]);
  await lent(clients[1], ["a"], 1000);
  await stage.sleep(1001);
  await Promise.all(clients.map(balances));
  await clients[0].settled();
  expect(await clients[2].get(things, "a", "log")).toBe("undefined>1 1>undefined ");
});

everyScene("a store that has never had a deadline is never asked for them", async (stage) => {
  const actor = await stage.actor();
  await setBalances(actor.db, { a: 1 });
  const snapshot = await actor.db.snapshot();
  await balancesIn(snapshot);
  await snapshot.close();
  await stage.sleep(5000);
  const sent = await actor.sends(() => stage.sleep(60_000));
  // One look every three seconds. An ordered store gives the control record twice.
  expect(new Set(sent)).toEqual(stage.idleCalls);
  expect(sent.length).toBeLessThanOrEqual(20 * (stage.idleCalls.size + (stage.ordered ? 1 : 0)));
  expect(actor.wire.batches.flat().filter(doing("scan", "reminders"))).toEqual([]);
  expect(await stage.control()).not.toHaveProperty("hasDeadlines");
});

everyScene("every head and segment with a deadline fails the checksum of format 1", async (stage) => {
  const db = await stage.client({ tuning: { headWrites: 2 } });
  for (const commit of ["auto", "two-phase", "two-phase"] as const) await lent(db, ["a"], 60_000, { commit });
  await lent(db, ["stamped"], 60_000);
  const locker = await db.begin();
  lend(locker, "locked");
  await locker.flush();
  const records = await stage.records("heads", "history");
  expect(records.length).toBeGreaterThan(3);
  for (const record of records) expect(() => recordReader(record.value, () => "", seedOf(record))).toThrow(/checksum/);
  await locker.rollback();
  expect((await check(db)).messages).toEqual([]);
});

everyScene("deadlines show in inspection, and survive a backup", async (stage) => {
  const db = await stage.client({ tuning: { inlineBytes: 16 } });
  const startedMs = stage.wallMs();
  await db.transaction((tx) => tx.set(things, "long", "text", "x".repeat(100), { ttlMs: 10_000 }));
  await lent(db, ["lapsed"], 1000);
  await setBalances(db, { kept: 1 });
  const [{ deadlineMs = 0 }] = (await inspectCells(db, "things")).cells;
  expect(deadlineMs - startedMs - 10_000).toSatisfy((lateMs: number) => lateMs >= 0 && lateMs < 50);
  const backup = await collect(exportBackup(db));
  await stage.sleep(2000);

  const target = stage.another();
  const copy = await target.client();
  expect(await restoreBackup(copy, backup)).toMatchObject({ cells: 3 });
  const { versions } = await cellHistory(copy, { table: "things", row: "long", column: "text" });
  expect([await balances(copy), await collect(versions)]).toMatchObject([{ kept: 1 }, [{ deadlineMs }]]);
  await stage.sleep(10_000);
  expect(await stored(target)).toEqual(["kept"]);
});

everyScene(
  "a client that was idle at the store's first deadline deletes the cell within five seconds",
  async (outer) => {
    for (const idleMs of [0, 1500, 2900, 3100]) {
      const stage = outer.another();
      const [idler, writer] = [await stage.client(), await stage.client()];
      await stage.sleep(idleMs);
      await idler.get(accounts, "a", "balance");
      await lent(writer, ["a"], 1);
      await writer.close();
      await stage.sleep(5000);
      expect([await stored(stage), stage.errors]).toEqual([[], []]);
      await idler.close();
    }
  },
);

everyScene("a renewed cell goes though a client died as it moved the reminder on", async (stage) => {
  const first = await stage.actor();
  await lent(first.db, ["a"]);
  await lent(first.db, ["a"], 5000);
  await first.die("before", doing("put", "reminders"));

  await stage.client();
  await stage.sleep(15_000);

  expect(await stored(stage)).toEqual([]);
});

everyScene("a flushed cell goes though the store refused its reminder for a while", async (stage) => {
  const writer = await stage.actor();
  const tx = await writer.db.begin();
  lend(tx, "a", 2000);
  writer.wire.refuses = doing("put", "reminders");
  stage.time.after(500, () => {
    writer.wire.refuses = () => false;
  });
  await tx.flush();
  await tx.commit();
  await stage.sleep(10_000);

  expect(await stored(stage)).toEqual([]);
});

everyScene("a reader that is cancelled does not wait for the delete of an overdue cell", async (stage) => {
  const [writer, reader] = [await stage.client(), await stage.actor()];
  await lent(writer, ["a"]);
  await stage.sleep(briefMs + 1);
  const cancel = new AbortController();
  // The function reads the cell, then a look for locks does, and then the delete.
  const deleting = reader.wire.intercept(nth(3, reading("a")));
  const read = codeOf(reader.db.transaction((tx) => balance(tx, "a"), { signal: cancel.signal }));
  await deleting.arrived;
  cancel.abort();
  expect(await stage.msTaken(() => read)).toBeLessThan(100);
  expect(await read).toBe("ABORTED");
});

scene("a reader that is cancelled does not wait for an overdue cell's delete to commit", async (stage) => {
  const [writer, reader] = [await stage.client(), await stage.actor()];
  await lent(writer, ["a"]);
  await stage.sleep(briefMs + 1);
  const cancel = new AbortController();
  const deleting = reader.wire.intercept(locking("a"));
  const read = codeOf(reader.db.transaction((tx) => balance(tx, "a"), { signal: cancel.signal }));
  await deleting.arrived;
  cancel.abort();
  expect(await stage.msTaken(() => read)).toBeLessThan(700);
  expect(await read).toBe("ABORTED");
});

everyScene("snapshots that share a sweep all outlast an outage that ends it", async (stage) => {
  const { db, wire } = await stage.actor();
  await lent(db, ["a"]);
  await stage.sleep(briefMs + 10);

  wire.refuses = (call) => call.kind === "scan";
  const outcomes = Promise.all([codeOf(db.snapshot()), codeOf(db.snapshot())]);
  await stage.sleep(4 * lockTtlMs);
  wire.refuses = () => false;

  expect(await outcomes).toEqual(["ok", "ok"]);
});

everyScene("a snapshot that is taken at the very deadline is not held up", async (outer) => {
  for (let afterMs = briefMs - 10; afterMs <= briefMs; afterMs += 0.5) {
    const stage = outer.another();
    const db = await stage.client();
    await lent(db, ["a"]);
    await stage.sleep(afterMs);
    expect(await stage.msTaken(async () => (await db.snapshot()).close())).toBeLessThan(100);
    await db.close();
  }
});

atomicScene("a store that refuses every write is read and exported beside an overdue cell", async (stage) => {
  const { db, wire } = await stage.actor();
  await Promise.all([lent(db, ["a"]), setBalances(db, { b: 1 })]);
  await stage.sleep(briefMs + 10);
  wire.refuses = (call) => !isRead(call);

  const snapshot = await db.snapshot();
  expect([await balance(snapshot, "b"), await codeOf(balance(snapshot, "a"))]).toEqual([1, "CONFLICT"]);
  await snapshot.close();

  const restored = await stage.another().client();
  await restoreBackup(restored, await collect(exportBackup(db)));
  expect(await balances(restored)).toEqual({ b: 1 });
});

everyScene("a snapshot outlasts an outage that begins with the delete of an overdue cell", async (stage) => {
  const { db, wire } = await stage.actor();
  await lent(db, ["a"]);
  await stage.sleep(briefMs + 10);
  const deleting = wire.intercept((call) => committing("a")(call) || unlocking("a")(call));
  const opening = codeOf(db.snapshot());
  await deleting.arrived;
  wire.connected = false;
  await deleting.fail();
  await stage.sleep(lockTtlMs + 1000);
  wire.connected = true;

  expect(await opening).toBe("ok");
});

everyScene("where no client lives long, overdue cells go as one closes or collects", async (stage) => {
  for (const isAsked of [false, true]) {
    const writer = await stage.client();
    await lent(writer, ["a"]).then(() => writer.close());
    await stage.sleep(briefMs + 10);
    const passer = await stage.client({ retentionMs: isAsked ? Infinity : undefined });
    if (isAsked) await passer.gc();
    await passer.close();

    expect(await stored(stage)).toEqual([]);
  }
});

everyScene("a client's parting sweep gives its open transactions no time to commit", async (stage) => {
  await lent(await stage.client(), ["a"], 60_000);
  const db = await stage.client({ roundTripMs: 10, retentionMs: undefined });
  const code = codeOf(db.transaction((tx) => stage.sleep(50).then(() => lend(tx, "b"))));
  await stage.sleep(48);
  await db.close();

  expect([await code, await stored(stage)]).toEqual(["CLOSED", ["a"]]);
});

everyScene(
  "a snapshot waits for a sweep that takes longer than its timeout, while the store answers",
  async (stage) => {
    const writer = await stage.client();
    await lent(writer, names(40)).then(() => writer.close());
    const db = await stage.client({ roundTripMs: 100, timeoutMs: 1000, tuning: { pageRecords: 4 } });

    expect(await codeOf(db.snapshot())).toBe("ok");
    expect(await stored(stage)).toEqual([]);
  },
);

atomicScene("db.gc makes room before it deletes overdue cells", async (stage) => {
  const { db, wire } = await stage.actor({ timeoutMs: 1000 });
  await lent(db, ["a"]);
  await db.transaction((tx) => tx.delete(accounts, "dead", "balance"));
  await stage.sleep(briefMs + 10);
  const deleting = wire.intercept(committing("a"));
  const collecting = db.gc({ keepMs: 0 });
  await deleting.arrived;

  expect(await stage.head("dead")).toBeUndefined();
  await deleting.release().then(() => collecting);
});

everyScene("a parting sweep ends after a second, and that is no error", async (stage) => {
  const writer = await stage.client();
  await lent(writer, names(100)).then(() => writer.close());
  await stage.sleep(briefMs + 10);
  const db = await stage.client({ roundTripMs: 30, retentionMs: undefined, tuning: { pageRecords: 4 } });

  expect(await stage.msTaken(() => db.close())).toBeLessThan(2000);
  expect((await stored(stage)).length).toSatisfy((left: number) => left > 0 && left < 100);
  expect([stage.errors, await stage.lockedRows()]).toEqual([[], []]);
});

for (const [name, options, asked] of [
  ["keepMs", {}, { keepMs: 0 }],
  ["retentionMs", { retentionMs: 0 }, {}],
] as const) {
  everyScene(`db.gc with a ${name} of 0 frees what overdue cells held`, async (stage) => {
    const db = await stage.client(options);
    await lent(db, ["a"]);
    await stage.sleep(briefMs + 10);
    await db.gc(asked);

    expect(await stage.heads()).toEqual([]);
  });
}
