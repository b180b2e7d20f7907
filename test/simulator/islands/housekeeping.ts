import assert from "node:assert/strict";
import { space, systemMark } from "../../../src/encoding/cell.js";
import { indexMark } from "../../../src/encoding/index-cells.js";
import type { Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island, rowNames } from "./island.js";

/** Deleted cells leave the way of scans unasked, with their acks, but not while a snapshot from before is open. */
export async function buryUnasked(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const tuning = {
    deadCells: 3,
    burialDelayMs: 100,
    keptReads: random.pick([2, 100]),
    pageRecords: random.pick([2, 512]),
  };
  const options = { tuning, lockTtlMs: 600 };
  const [db, other] = [
    await island.openPlainly({ ...options, retentionMs: undefined }),
    await island.openPlainly(options),
  ];
  const rows = rowNames(5);
  const isObserved = random.chance(0.3);
  if (isObserved) await db.startWorker([library.observer("o", table, "", () => {})]);
  for (const isLast of [false, true]) {
    const deleter = random.pick([db, other]);
    await deleter.transaction((tx) => rows.map((row) => tx.set(table, row, "", 0)));
    await db.settled();
    const snapshot = random.chance(0.3) ? await random.pick([db, other]).snapshot() : undefined;
    await deleter.transaction((tx) => rows.map((row) => tx.delete(table, row, "")));
    await db.settled();
    await time.sleep(20);
    if (deleter === other)
      await (random.chance(0.5) ? db.list(table) : db.transaction((tx) => rows.map((row) => tx.get(table, row, ""))));
    if (snapshot) {
      await time.sleep(500);
      assert.equal(island.rowsWithHeads("t").length, rows.length, "a cell was buried under a snapshot");
      await snapshot.close();
    }
    await (isLast && !snapshot && !isObserved && deleter === db ? db.close() : time.sleep(4000));
    assert(island.rowsWithHeads("t").length < tuning.deadCells, "deleted cells stayed in the way");
    if (!isLast) assert(island.records(space.heads + systemMark).length < tuning.deadCells, "spent acks stayed");
  }
}

/** Clients collect unasked, also if none lives long, keep what the retention says, and rest in an idle store. */
export async function collectUnasked(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const tuning = { headWrites: 2, inlineBytes: 8, pageRecords: 4, collectionPages: random.pick([2, 8]) };
  const options = { tuning, lockTtlMs: 600, retentionMs: undefined };
  let db = await island.openPlainly({ ...options, retentionMs: 2000 });
  const write = (value: string) => db.transaction((tx) => [..."abc"].map((row) => tx.set(table, row, "", value)));
  await write("the first value");
  const first = await db.snapshot();
  const holds = random.chance(0.4);
  if (!holds) await first.close();
  for (const value of ["the second value", "3"]) await write(value);
  const readFirst = async () => {
    const snapshot = await db.snapshot({ at: first.ts });
    await snapshot.get(table, "a", "").finally(() => snapshot.close());
  };
  await time.sleep(holds ? 6000 : 1200);
  await readFirst();
  await first.close();
  const canCount = island.world.settings.optional?.includes("count");
  const isShortLived = random.chance(0.4);
  for (let round = 0; island.records(space.data).length + island.records(space.history).length > 0; round++) {
    assert(round < (isShortLived ? 40 : 16), "nobody collected");
    if (isShortLived) await db.close();
    await time.sleep(500);
    if (isShortLived) db = await island.openPlainly(options);
    await time.sleep(random.pick([0, 50]));
  }
  assert.equal(await codeOf(() => db.snapshot({ at: first.ts })), "SNAPSHOT_TOO_OLD");
  assert.equal(await db.get(table, "c", ""), "3");
  await time.sleep(6000);
  const { collections } = db.stats();
  await time.sleep(4000);
  assert(db.stats().collections - collections <= Number(!canCount), "an idle store is collected again and again");
}

/** A build that is cut short goes on where it was, one that fails harms no other, and a drop leaves nothing. */
export async function resumeBuild(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const db = await island.openPlainly({ tuning: { pageRecords: 2 } });
  const rows = rowNames(8);
  await db.transaction((tx) => rows.map((row) => tx.set(table, row, "n", 0)));
  const cancel = new AbortController();
  const cutShort = ({ rows: done }: { rows: number }) => done >= 4 && cancel.abort();
  assert.equal(await codeOf(() => db.ensureIndexes(table, { signal: cancel.signal, onProgress: cutShort })), "ABORTED");
  const states = async () => (await library.listIndexes(db)).map(({ state }) => state);
  assert.deepEqual(
    [await states(), await codeOf(() => db.list(table, { index: "by" }))],
    [["building"], "INVALID_ARGUMENT"],
  );
  assert(!(await collect(library.exportBackup(db))).join("").includes('"index"'), "half an index was exported");
  const unique: Table = library.table("t", { indexes: { unique: { columns: ["n"], unique: true } } });
  await assert.rejects(db.ensureIndexes(unique), library.DuplicateKeyError);
  let done = 0;
  await db.ensureIndexes(table, { onProgress: (progress) => (done = progress.rows) });
  const { rows: found } = await db.list(table, { index: "by" });
  assert.deepEqual([done, found.length, await states()], [4, rows.length, ["ready"]]);
  const { storeRequests } = db.stats();
  await db.ensureIndexes(table);
  assert(db.stats().storeRequests - storeRequests <= 2, "an index was built again");

  const indexed = library.indexedColumn(table, "m", { by: { key: String } });
  await db.transaction((tx) => indexed.set(tx, "r0", 1));
  const drops = random.chance(0.5);
  if (drops) await db.dropTable(table);
  else
    await db.transaction((tx) =>
      Promise.all([indexed.delete(tx, "r0"), ...rows.map((row) => tx.deleteRow(table, row))]),
    );
  await db.gc({ keepMs: 0 });
  assert.deepEqual([island.records(space.heads + indexMark), await library.listTables(db)], [[], []]);
}
