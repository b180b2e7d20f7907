import assert from "node:assert/strict";
import type { Database, Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { Island, rowNames } from "./island.js";

const options = { lockTtlMs: 600, tuning: { pageRecords: 2, groupCells: 2 } };

/** Its client is cut off for good at any of its calls. */
async function dieDuring(island: Island, work: (db: Database) => Promise<unknown>, calls: number): Promise<void> {
  const db = await island.open(options);
  const link = island.links[island.links.length - 1];
  island.excuse();
  const death = new Promise<void>((resolve) => {
    link.hang(0, island.world.random.integer(0, calls), () => {
      link.cut = true;
      resolve();
    });
  });
  await Promise.race([work(db).catch((error) => link.cut || Promise.reject(error)), death]);
  link.cut = true;
  await island.world.time.sleep(20 * island.world.settings.latencyMs);
}

/** A rebuild of an observer's outputs dies, and then a restore of that state does. Whoever comes next finishes each. */
export async function finishForTheDead(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const [output, mirror]: Table[] = [library.table("output"), library.table("mirror")];
  const input: Table = library.table("input", { indexes: random.chance(0.3) ? { by: ["n"] } : {} });
  const indexed = random.chance(0.4) ? library.indexedColumn(output, "n", { by: { key: String } }) : undefined;
  const mirroring = library.observer("mirror", output, "n", (tx, { row, value }) =>
    value === undefined ? tx.delete(mirror, row, "n") : tx.set(mirror, row, "n", value),
  );
  const making = (version: number) =>
    library.observer(
      "make",
      input,
      "n",
      (tx, { row }) =>
        indexed ? indexed.set(tx, row + version, version) : tx.set(output, row + version, "n", version),
      {
        version,
        outputs: [output],
      },
    );
  const work = async (db: Database, version: number) => {
    const worker = await db.startWorker([making(version), mirroring]);
    await db.settled();
    await worker.close();
    if (indexed) assert.equal((await db.transaction((tx) => collect(indexed.scan(tx, "by")))).length, 2);
    for (const table of [output, mirror])
      assert.deepEqual(
        (await db.list(table)).rows.map(({ row }) => row),
        [`a${version}`, `b${version}`],
      );
  };
  const db = await island.open(options);
  await db.ensureIndexes(input);
  await db.transaction((tx) => [..."ab"].map((row) => tx.set(input, row, "n", 0)));
  await work(db, 1);
  await dieDuring(
    island,
    (doomed) => doomed.startWorker([making(2)]).then(() => doomed.settled({ observers: ["make"] })),
    16,
  );
  const lines = await collect(library.exportBackup(db));
  await work(db, 2);

  const other = new Island(island.world, `${name}.copy`);
  const copy = await other.open(options);
  if (random.chance(0.3)) {
    // What a removed observer leaves is no data.
    const worker = await copy.startWorker([library.observer("gone", mirror, "n", () => {})]);
    await copy.transaction((tx) => tx.set(mirror, "a", "n", 0));
    await copy.settled();
    await worker.close();
    await copy.removeObserver("gone");
    await copy.dropTable(mirror);
  }
  if (random.chance(0.3)) {
    // Nor is what the drop of an index has left.
    const dropped: Table = library.table("dropped", { indexes: { by: ["n"] } });
    await copy.ensureIndexes(dropped);
    await copy.transaction((tx) => tx.set(dropped, "a", "n", 0));
    await dieDuring(other, (doomed) => doomed.dropIndex(dropped, "by"), 10);
    await copy.transaction((tx) => tx.deleteRow(dropped, "a"));
    if ((await library.listIndexes(copy)).length > 0) await copy.dropIndex(dropped, "by");
  }
  const own: Table = library.table("own", { indexes: { by: ["n"] } });
  if (random.chance(0.5)) {
    // One that fails takes back only what it made.
    await copy.ensureIndexes(own);
    await assert.rejects(library.restoreBackup(copy, lines.slice(0, -1)), /truncated/);
    assert.deepEqual(
      (await library.listIndexes(copy)).map(({ table }) => table),
      ["own"],
    );
  }
  await dieDuring(other, (doomed) => library.restoreBackup(doomed, lines), 24);
  await library.restoreBackup(copy, lines).catch((error) => assert.match(error.message, /not empty/));
  await work(copy, 2);
  await other.close();
}

/** A restore is killed with its locks in place. The next one starts at once, and waits for them. */
export async function outwaitRestore(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const source = await new Island(island.world, `${name}.source`).openPlainly();
  const rows = rowNames(random.pick([1, 3]));
  await source.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
  const lines = await collect(library.exportBackup(source));
  await source.close();

  const wire = island.wire();
  const doomed = await island.openPlainly({ lockTtlMs: 1500, commit: "two-phase" }, wire);
  await new Promise<void>((resolve) => {
    wire.intercept = () => (island.lockedCells().length > 0 ? new Promise(() => resolve()) : undefined);
    void library.restoreBackup(doomed, lines).then(() => resolve(), resolve);
  });
  wire.silence();
  island.excuse();
  const db = await island.openPlainly();
  await library.restoreBackup(db, lines).catch((error) => assert.match(error.message, /not empty/));
  assert.equal((await db.list(table)).rows.length, rows.length);
}
