import assert from "node:assert/strict";
import { cellAt, space, systemMark } from "../../../src/encoding/cell.js";
import { progressRow, workersRow } from "../../../src/encoding/keys.js";
import type { Database, Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island, rowNames } from "./island.js";

/** Workers split the rows, hear of each change soon, rest when idle, and take over from one that leaves or dies. */
export async function shareRows(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 900, tuning: { pageRecords: random.pick([2, 512]) } };
  const wires = [island.wire(), island.wire()];
  const [writer, ...clients] = await Promise.all([undefined, ...wires].map((it) => island.openPlainly(options, it)));
  const runs: { worker: number; row: string }[] = [];
  const start = (db: Database, worker: number) =>
    db.startWorker([
      library.observer("first", library.table("u"), "", () => time.sleep(2500)),
      library.observer("second", table, "", (_, { row }) => time.sleep(20).then(() => runs.push({ worker, row }))),
    ]);
  const workers = [await start(clients[0], 0), await start(clients[1], 1)];
  const rows = [..."abcdefghijkl"];
  const change = async (db: Database, waitMs: number) => {
    runs.length = 0;
    await db.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
    await time.sleep(waitMs);
    assert.deepEqual(runs.map(({ row }) => row).sort(), rows);
    return new Set(runs.map(({ worker }) => worker)).size;
  };
  await time.sleep(1000);
  const { requests } = wires[0];
  await time.sleep(1000);
  assert(wires[0].requests - requests < 20, "an idle worker is busy");
  await writer.transaction((tx) => [..."abc"].map((row) => tx.set(library.table("u"), row, "", 0)));
  await time.sleep(random.pick([0, 400]));
  assert.equal(await change(writer, 600), 2);
  assert((await island.took(() => writer.settled({ observers: ["second"] }))) < 500, "settled waited for another");

  const dies = random.chance(0.5);
  if (dies) wires[1].silence();
  else assert((await island.took(() => workers[1].close())) < 2600, "a worker took long to close");
  await time.sleep(dies ? 1500 : 500);
  await change(random.pick([writer, clients[0]]), 600);
  await change(clients[0], 150);
  if (dies) return island.excuse();
  // A run that is under way is let finish.
  await writer.settled();
  await clients[0].transaction((tx) => tx.set(library.table("u"), "last", "", 0));
  await time.sleep(100);
  const closing = workers[0].close();
  runs.length = 0;
  await clients[0].transaction((tx) => tx.set(table, "late", "", 0));
  await closing;
  await writer.settled({ observers: ["first"], timeoutMs: 100 });
  assert.deepEqual(runs, []);
}

/** Whatever holds an observer up shows: to `onError`, in its status, and in the timeout of `settled`. */
export async function showTrouble(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({ timeoutMs: 1000 }, wire);
  const other = await island.openPlainly();
  const trouble = random.pick(["hangs", "hangs", "down", "outage", "slow"] as const);
  let [isMended, calls] = [false, 0];
  const handlers = {
    hangs: () => time.sleep(5000),
    down: () => Promise.reject(new library.PercolatorError("STORE_UNAVAILABLE", "the trouble")),
    outage: () => time.sleep(++calls && 30).then(() => Promise.reject(new Error("the trouble"))),
    slow: () => time.sleep(100),
  };
  const limits = { hangs: {}, down: { maxAttempts: 2 }, outage: {}, slow: { maxAttempts: 2, timeoutMs: 50 } };
  await db.startWorker([library.observer("o", table, "", () => isMended || handlers[trouble]())], limits[trouble]);
  await db.settled();
  const rows = rowNames(trouble === "down" ? 1 : 4);
  await db.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
  await time.sleep(3200);
  assert(trouble !== "outage" || (calls > 6 && calls < 16), `a service that is down was called ${calls} times`);
  const told = { hangs: /hung/, down: /the trouble/, outage: /the trouble/, slow: /took over 50 ms/ }[trouble];
  const [{ backlog, failed, lagMs, error }] = await other.observers();
  assert.match(String(error), told);
  await assert.rejects(other.settled({ timeoutMs: 100 }), told);
  assert.deepEqual([backlog, failed, lagMs > 3000], trouble === "slow" ? [0, 4, false] : [rows.length, 0, true]);
  if (trouble === "hangs" || trouble === "outage") assert.equal(island.heard.length, 1);
  const codes = {
    hangs: "TIMEOUT",
    down: "STORE_UNAVAILABLE",
    outage: "OBSERVER_FAILED",
    slow: "OBSERVER_FAILED,TIMEOUT",
  };
  assert.equal(String(island.hear()), codes[trouble]);

  if (trouble === "hangs" && random.chance(0.7)) {
    wire.silence();
    await time.sleep(3500);
    assert.equal((await other.observers())[0].error, undefined, "a dead worker's trouble stayed");
    return island.excuse();
  }
  isMended = true;
  assert.equal(await other.retryFailures(), failed);
  await other.settled({ timeoutMs: trouble === "slow" ? 1000 : trouble === "outage" ? 4000 : 8000 });
  await time.sleep(1100);
  assert.equal((await other.observers())[0].error, undefined);
  island.hear();
}

/** A backfill and a backlog pass over damage, rebuilds keep apart, and a removal leaves nothing. */
export async function tendObservers(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly({ tuning: { pageRecords: 2 } });
  const rows = rowNames(5);
  await db.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
  await island.world.time.sleep(20);
  const damaged = random.chance(0.4) ? random.pick(rows) : undefined;
  if (damaged) island.garble(cellAt("t", damaged, "").key);
  const sound = rows.filter((row) => row !== damaged);
  const names = ["a", "b"];
  const start = (version: number) =>
    db.startWorker(
      names.map((name) => {
        const output: Table = library.table(name);
        const options = { version, outputs: [output], maxAttempts: 1 };
        return library.observer(name, table, "", (tx, { row }) => tx.set(output, row, `${version}`, 0), options);
      }),
    );
  const work = async (version: number) => {
    const worker = await start(version);
    assert.equal(await codeOf(() => db.settled()), damaged ? "OBSERVER_FAILED" : "ok");
    await worker.close();
    for (const name of names)
      assert.deepEqual(
        (await db.list(library.table(name))).rows,
        sound.map((row) => ({ row, value: { [version]: 0 } })),
      );
  };
  await work(1);
  assert.equal((await collect(db.failures("a"))).length, damaged ? 1 : 0);
  for (let count = 0; count < 3; count++) await db.transaction((tx) => tx.notify(table, sound[0], ""));
  await db.transaction((tx) => tx.set(table, sound[1], "", 1));
  assert.equal((await db.observers())[0].backlog, 2);
  if (!damaged) island.garble(random.pick(island.records(space.notifications)));
  await work(random.pick([1, 2]));
  await db.gc({ keepMs: 0 });
  await db.transaction((tx) => tx.set(table, sound[1], "", 2));
  for (const name of names) await db.removeObserver(name);
  assert.deepEqual([...island.records(progressRow), ...island.records(space.notifications)], []);
  await db.gc({ keepMs: 0 });
  assert.deepEqual(island.records(space.heads + systemMark), []);
  if (damaged) island.excuse();
}

/** A handler that changes what it watches is run again, and so is one for another row that it writes. */
export async function countDown(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table<Record<string, number>> = library.table("t");
  const db = await island.openPlainly();
  const seen: string[] = [];
  const flushes = random.chance(0.3);
  const column = random.pick([library.everyColumn, "n"] as const);
  const counting = library.observer("o", table, column, async (tx, { row, value = 0 }) => {
    seen.push(row + value);
    if (row === "b") return;
    if (value === 1) tx.set(table, "b", "n", 0);
    if (value > 0) tx.set(table, row, "n", value - 1);
    else await tx.getForUpdate(table, row, "n");
    if (flushes) await tx.flush();
  });
  await db.startWorker([counting]);
  for (const [row, value] of [["b", 0] as const, ["a", 2] as const]) {
    await db.settled();
    await db.transaction((tx) => tx.set(table, row, "n", value));
  }
  await db.settled();
  assert.deepEqual([new Set(seen).size, seen.filter((run) => run === "b0").length], [4, 2]);
}

/** A recipe keeps nothing of what it has done. */
export async function finishRecipes(island: Island): Promise<void> {
  const { library, random } = island.world;
  const additions = random.pick([2, 2, 501]);
  const wire = island.wire();
  const db = await island.openPlainly({ tuning: { pageRecords: additions } }, wire);
  const [counter, outbox] = [library.counter("counter"), library.outbox<number>("outbox")];
  const keys = rowNames(3);
  await db.transaction(async (tx) => {
    for (const key of [...keys, ...Array(additions).fill("r0")]) counter.add(tx, key);
    for (const message of [1, 2, 3]) await outbox.enqueue(tx, "key", message);
  });
  const delivered: number[] = [];
  wire.intercept = (batch) =>
    batch.some((call) => call.kind === "scan" && call.start.row.includes("additions"))
      ? Promise.reject(new library.PercolatorError("STORE_UNSAFE", "It is denied."))
      : undefined;
  assert.equal(await codeOf(() => counter.startWorker(db)), "STORE_UNSAFE");
  assert.deepEqual(island.records(workersRow), []);
  wire.mend();
  island.hear();
  await counter.startWorker(db);
  await outbox.startWorker(db, ({ message }) => delivered.push(message));
  await db.settled();
  const totals = await db.transaction((tx) => Promise.all(keys.map((key) => counter.getFolded(tx, key))));
  assert.deepEqual(
    [totals, delivered, await library.listTables(db)],
    [
      [BigInt(1 + additions), 1n, 1n],
      [1, 2, 3],
      ["counter", "outbox"],
    ],
  );
}
