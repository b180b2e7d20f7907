import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import type { Database, Table } from "../../../src/index.js";
import type { Library } from "../library.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";
import type { Wire } from "./wire.js";

const options = { lockTtlMs: 300, tuning: { headWrites: 2, inlineBytes: 16, pageRecords: 4 } };

function definitionsOf(library: Library) {
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const output: Table = library.table("output");
  const observing = (name: string, version = 1) =>
    library.observer(name, table, "n", (tx, { row }) => tx.set(output, row, name, version), {
      version,
      outputs: name === "o" ? [output] : [],
    });
  return { table, observing, computed: library.indexedColumn(table, "c", { by: { key: String } }) };
}

/** Leaves something of everything: indexes, history, work for an observer, an overdue cell and a dead client's locks. */
async function furnish(island: Island): Promise<string[]> {
  const { library, time } = island.world;
  const { table, observing, computed } = definitionsOf(library);
  const wire = island.wire();
  const db = await island.openPlainly(options, wire);
  await db.ensureIndexes(table);
  await db.transaction((tx) => [..."ab"].map((row) => tx.set(table, row, "n", 0)));
  const worker = await db.startWorker([observing("o")]);
  await db.settled();
  await worker.close();
  for (const value of ["a value that is long", 1, 2]) await db.transaction((tx) => tx.set(table, "a", "v", value));
  await db.transaction(async (tx) => {
    await computed.set(tx, "a", 1);
    tx.delete(table, "b", "n");
    tx.notify(table, "a", "n");
    tx.set(table, "due", "v", 0, { ttlMs: 200 });
  });
  const backup = await collect(library.exportBackup(db));
  const dead = await db.begin();
  for (const row of "de") dead.set(table, row, "v", 0);
  await dead.flush();
  wire.cut();
  await db.close();
  await time.sleep(400);
  return backup;
}

type Job = (db: Database, wire: Wire) => Promise<unknown>;

/** Each does its work, and makes sure of it. */
function jobsOn(island: Island, backup: string[]): { onFull: Job[]; onEmpty: Job[] } {
  const { library } = island.world;
  const { table, observing } = definitionsOf(library);
  const more: Table = library.table("t", { indexes: { more: ["v"] } });
  const work = async (db: Database, name: string, version: number) => {
    await db.startWorker([observing(name, version)]);
    await db.settled({ observers: [name] });
    assert.equal(await db.get(library.table("output"), "a", name), version);
  };
  const onFull: Job[] = [
    async (db) => {
      await db.ensureIndexes(more);
      assert.equal((await db.list(more, { index: "more" })).rows.length, 1);
    },
    (db) =>
      db
        .dropTable(table)
        .then(() => db.list(table))
        .then(({ rows }) => assert.deepEqual(rows, [])),
    (db) =>
      db
        .gc({ keepMs: 0 })
        .then(() => assert.deepEqual([island.records(space.history), island.lockedCells()], [[], []])),
    (db) =>
      db
        .removeObserver("o")
        .then(() => db.observers())
        .then((left) => assert.deepEqual(left, [])),
    (db) => work(db, "o", 1),
    (db) => work(db, "o", 2),
    (db) => work(db, "new", 1),
    async (db) => assert.equal((await collect(library.exportBackup(db))).length, backup.length - 1),
    async (db) => assert.deepEqual((await library.check(db)).messages, []),
    (db) =>
      library
        .resolveLocks(db)
        .then(() => collect(library.listLocks(db)))
        .then((left) => assert.deepEqual(left, [])),
    async (db) => assert.equal((await db.list(table)).rows.length, 1),
    async (db) => {
      const tx = await db.begin();
      await tx.getForUpdate(table, "d", "v");
      tx.set(table, "a", "n", 5, { ttlMs: 1e6 });
      await Promise.all([tx.deleteRow(table, "e"), tx.flush()]);
      await tx.commit();
    },
  ];
  const onEmpty: Job[] = [
    (db) => library.restoreBackup(db, backup),
    (db) =>
      library
        .restoreBackup(db, backup.slice(0, -1))
        .catch((error) => /truncated/.test(error.message) || Promise.reject(error)),
    (_, wire) =>
      island.openPlainly({ retentionMs: 1e7, place: { u: sharingFate(island, wire) } }, wire).then((db) => db.close()),
  ];
  return { onFull, onEmpty };
}

function sharingFate(island: Island, home: Wire): Wire {
  const away = island.wireAway();
  away.intercept = (batch) => home.intercept?.(batch);
  return away;
}

/**
 * A job is run again and again from the same state, and each time its store denies a later call, or all from there on.
 * It says so, and leaves no rejection unhandled, nothing open and no damage. If it does not say so, its work is done.
 */
export async function denyJob(island: Island): Promise<void> {
  const { library, random } = island.world;
  const { onFull, onEmpty } = jobsOn(island, await furnish(island));
  const job = random.pick([...onFull, ...onEmpty]);
  const state = onFull.includes(job) ? island.records() : [];
  const lasts = random.chance(0.5);
  const step = onFull.includes(job) ? 2 : 3;
  for (let allowed = random.integer(0, step - 1), left = -1; left < 0 && allowed < 70; allowed += step) {
    island.remove(island.records());
    for (const record of state) island.store.apply({ kind: "put", ...record });
    const wire = island.wire();
    const db = await island.openPlainly(options, wire);
    left = allowed;
    const isDenied = () => left-- === 0 || (left < 0 && lasts);
    wire.intercept = () =>
      !isDenied() ? undefined : Promise.reject(new library.PercolatorError("FORMAT_UNSUPPORTED", "It is denied."));
    const code = await codeOf(() => job(db, wire));
    assert.match(code, left < 0 ? /^(ok|FORMAT_UNSUPPORTED|COMMIT_UNKNOWN)$/ : /^ok$/, String(job));
    const leftAtEnd = left;
    await db.close();
    left = leftAtEnd;
    await island.world.time.sleep(400);
    if (job !== onEmpty[2] && random.chance(0.1))
      assert.deepEqual((await library.check(await island.openPlainly(options))).messages, [], String(job));
    await island.close();
  }
  island.excuse();
}
