import assert from "node:assert/strict";
import { getEventListeners } from "node:events";
import { clientsRow, workersRow } from "../../../src/encoding/keys.js";
import type { Database, ManualTransaction, Table, Transaction, WaitOptions } from "../../../src/index.js";
import type { Library } from "../library.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

/** Each ends by itself. Those that take no options come last. */
function callsOn(library: Library, db: Database, options: WaitOptions): (() => Promise<unknown>)[][] {
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  return [
    [
      () => db.ensureIndexes(table, options),
      () => db.transaction((tx) => tx.set(table, "a", "n", 1, { ttlMs: 1 }), options),
      () => db.begin(options).then((tx) => tx.getForUpdate(table, "a", "n").then(() => tx.commit())),
      () => db.snapshot(options).then((snapshot) => snapshot[Symbol.dispose]()),
      () => db.gc({ keepMs: 0, ...options }),
      () => db.settled(options),
      () => db.dropTable(table, options),
    ],
    [
      () => db.get(table, "a", "n"),
      async () => {
        const watch = db.watch((reads) => reads.get(table, "a", "n"));
        await watch.next();
        await Promise.all([watch.next(), watch.return?.()]);
      },
      () => db.list(table),
      () => db.startWorker([library.observer("o", library.table("u"), "", () => {})]).then((it) => it.close()),
      () => db.observers(),
      () => collect(db.failures()),
      () => db.retryFailures(),
      () => db.removeObserver("o"),
      () => collect(library.exportBackup(db)),
      () => library.check(db),
      () => library.listTables(db),
    ],
  ];
}

/** Each call keeps its process alive until it has ended, and no longer. None works after its signal, or after `close`. */
export async function runProgram(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const wire = island.wire();
  const db = await island.openPlainly({ retentionMs: random.pick([undefined, Infinity]) }, wire);
  const process = island.processOf(db);
  for (const call of callsOn(library, db, { signal: AbortSignal.abort() })[0])
    assert.equal(await codeOf(call), "ABORTED", String(call));
  assert((await db.watch(() => assert.fail(), { signal: AbortSignal.abort() }).next()).done);
  const { signal } = new AbortController();
  for (const call of callsOn(library, db, { signal }).flat()) {
    process.wakesAfterEnd = 0;
    if (random.chance(0.3)) wire.cut(20);
    await call();
    assert.equal(process.wakesAfterEnd, 0, `the process would have ended during ${call}`);
    await time.sleep(60);
    assert.equal(db.stats().open, 0, `${call} left something open`);
    // A request in the background has a timer too.
    for (let looks = 0; process.timers.foreground > 0; await time.sleep(7))
      assert(looks++ < 30, `${call} keeps the process alive`);
  }
  assert(getEventListeners(signal, "abort").length <= 1, "listeners pile up on a signal");
  // A worker leaves nothing, also while it is saying that it is alive.
  for (const afterMs of [1000.5, 1002.5]) {
    const worker = await db.startWorker([]);
    await time.sleep(afterMs);
    await worker.close();
  }
  await time.sleep(1000);
  assert.deepEqual([...island.records(clientsRow), ...island.records(workersRow)], []);
  const { requests } = wire;
  await time.sleep(3000);
  assert(wire.requests - requests <= 30, `an idle client sent ${wire.requests - requests} requests in 3 s`);
  // Work in the background that waits for the store keeps nothing alive either.
  wire.cut(2500);
  let aliveMs = 0;
  for (let look = 0; look < 25; look++, await time.sleep(100)) aliveMs += 100 * Math.sign(process.timers.foreground);
  assert(aliveMs < 1000, "an outage keeps an idle process alive");
  await db.close();
  for (const call of callsOn(library, db, {}).flat()) assert.equal(await codeOf(call), "CLOSED", String(call));
  island.excuse();
}

/** `close` comes at any moment of all kinds of work. It finishes or undoes each, and gets away from a silent store. */
export async function closeAtWork(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({ lockTtlMs: 60_000 }, wire);
  const [held, snapshot] = [await db.begin(), await db.snapshot()];
  await held.getForUpdate(table, "held", "");
  const add = async (tx: Transaction, row: string) => {
    tx.set(table, row, "", Number((await tx.get(table, row, "")) ?? 0) + 1);
    tx.set(table, "sum", "", Number((await tx.get(table, "sum", "")) ?? 0) + 1);
  };
  const commit = random.pick(["auto", "two-phase", "async"]);
  const work = [..."abcd"].map((row) => codeOf(() => db.transaction((tx) => add(tx, row), { commit })));
  const others = [
    codeOf(() => db.transaction((tx) => tx.getForUpdate(table, "held", ""))),
    codeOf(() => collect(db.watch((reads) => reads.get(table, "none", "")))),
    time.sleep(random.integer(0, 20)).then(() => codeOf(() => db.startWorker([]))),
  ];
  await time.sleep(random.integer(0, 30));
  const isSilent = random.chance(0.25);
  if (isSilent) wire.silence();
  assert((await island.took(() => db.close())) < (isSilent ? 35_000 : 200), "close took long");
  const { requests } = wire;
  let codes: string[] = [];
  assert((await island.took(async () => (codes = await Promise.all([...work, ...others])))) < 600, "work went on");
  for (const use of [() => held.commit(), () => snapshot.get(table, "a", "")])
    assert.equal(await codeOf(use), "CLOSED");
  await time.sleep(1000);
  assert.equal(wire.requests, requests, "a closed database called its store");
  if (isSilent) return island.excuse();
  for (const code of codes) assert.match(code, /^(ok|CLOSED)$/);
  const rows = [..."abcd"].filter((_, at) => codes[at] === "ok");
  const { rows: found } = await (await island.openPlainly()).list(table);
  assert.deepEqual(
    found.map(({ row, value }) => `${row}${value[""]}`),
    [...rows.map((row) => `${row}1`), ...(rows.length > 0 ? [`sum${rows.length}`] : [])],
  );
}

/** A worker that closes gives up its share, whatever became of its last sign of life. */
export async function closeAmidRenewal(island: Island): Promise<void> {
  const { random, time } = island.world;
  const wire = island.wire();
  const db = await island.openPlainly({}, wire);
  const worker = await db.startWorker([]);
  const fate = random.pick(["late", "request lost", "reply lost"]);
  await new Promise<void>((resolve) => {
    wire.intercept = (batch) => {
      if (!batch.some((call) => call.kind === "put" && call.row === workersRow)) return undefined;
      wire.mend();
      resolve();
      if (fate === "late") return time.sleep(50).then(() => wire.apply(batch));
      if (fate === "reply lost") wire.apply(batch);
      return new Promise(() => {});
    };
  });
  await worker.close();
  await time.sleep(100);
  assert.equal(island.records(workersRow).length, 0, `a worker's record stayed: ${fate}`);
  island.excuse();
}

/** A snapshot or a manual transaction that nothing refers to lets go, once its last call has ended. */
export async function forgetHandles(island: Island): Promise<void> {
  const table: Table = island.world.library.table("t");
  const db = await island.openPlainly();
  await db.transaction((tx) => tx.set(table, "a", "", 1));
  const [tx, snapshot] = [await db.begin(), await db.snapshot()];
  await tx.getForUpdate(table, "b", "");
  const reads = [tx, snapshot].map((handle) => handle.getRow(table, "a"));
  for (const handle of [tx, snapshot]) island.processOf(db).forgettables.get(handle)?.forgotten();
  assert.deepEqual(await Promise.all(reads), [{ "": 1 }, { "": 1 }]);
  await island.world.time.sleep(20);
  assert.deepEqual([db.stats().open, island.lockedCells()], [0, []]);

  // The locks of one that fails, or has nothing to write, are gone when its caller hears.
  const ends: ((other: ManualTransaction) => Promise<unknown>)[] = [
    (other) => other.rollback(),
    (other) => other.commit(),
    async (other) => {
      other.set(table, "a", "", 2);
      await db.transaction((rival) => rival.set(table, "a", "", 3));
      assert.equal(await codeOf(() => other.commit()), "CONFLICT");
    },
  ];
  for (const end of ends) {
    const other = await db.begin();
    await other.getForUpdate(table, "b", "");
    await end(other);
    assert.deepEqual(island.lockedCells(), [], String(end));
  }
  await assert.rejects(db.transaction((other) => other.getForUpdate(table, "b", "").then(() => Promise.reject(0))));
  assert.deepEqual(island.lockedCells(), []);

  // Those whose signal aborts let go too.
  const cancel = new AbortController();
  await db.snapshot({ signal: cancel.signal });
  await (await db.begin({ signal: cancel.signal })).getForUpdate(table, "b", "");
  cancel.abort();
  await island.world.time.sleep(20);
  assert.deepEqual([db.stats().open, island.lockedCells()], [0, []]);
}
