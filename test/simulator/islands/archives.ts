import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { cellAt, space } from "../../../src/encoding/cell.js";
import { decodeHead, decodeHistory, encodeHead, encodeHistory } from "../../../src/encoding/head-record.js";
import type { Table } from "../../../src/index.js";
import { type Head, InlinePut } from "../../../src/protocol/head.js";
import type { StoredRecord } from "../../../src/store/contract.js";
import { collect } from "../tables.js";
import { codeOf, Island } from "./island.js";

/** A backup that was altered is refused and leaves nothing. A sound one brings the whole catalogue, also past a failed try. */
export async function alterBackup(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const db = await island.openPlainly();
  const start = async (client: typeof db, observer: string) =>
    (await client.startWorker([library.observer(observer, table, "n", () => {})])).close();
  await db.ensureIndexes(table);
  for (const observer of ["kept", "removed"]) await start(db, observer);
  await db.removeObserver("removed");
  const values = { n: 1, like: { $bigint: "1" }, two: { $date: 1, other: 2 } };
  const computed = library.indexedColumn(table, "c", { by: { key: String } });
  await db.transaction((tx) => tx.setRow(table, "a", values));
  await db.transaction((tx) => computed.set(tx, "b", 1));
  const lines = await collect(library.exportBackup(db));
  const left = library.exportBackup(db);
  for await (const line of left) if (line.includes('"cell"')) break;

  const other = new Island(island.world, `${name}.copy`);
  const copy = await other.openPlainly();
  const altered = [
    lines.map((line) => line.replace('"value":1', '"value":2')),
    [...lines, lines[random.integer(1, lines.length - 1)]],
    lines.with(0, lines[0].replace('"format":2', '"format":3')),
    lines.slice(1),
    [lines.join("").slice(0, -random.integer(2, 200))],
    [],
  ];
  for (const source of altered)
    assert.notEqual(await codeOf(() => library.verifyBackup(source)), "ok", source.join(""));
  assert.notEqual(await codeOf(() => library.restoreBackup(copy, random.pick(altered))), "ok");
  const catalogue = () => Promise.all([library.listTables(copy), library.listIndexes(copy), copy.observers()]);
  assert.deepEqual(await catalogue(), [[], [], []]);

  if (random.chance(0.4)) {
    // What others have come to rely on stays.
    async function* source() {
      yield* lines.slice(0, -1);
      await copy.ensureIndexes(table);
      const tx = await copy.begin();
      await computed.set(tx, "c", 1).finally(() => tx.rollback());
    }
    await assert.rejects(library.restoreBackup(copy, source()), /truncated/);
    assert.equal((await library.listIndexes(copy)).length, 2);
    await start(copy, "kept");
  }

  const text = lines.join(random.pick(["", "\n"])).replaceAll("\n", random.pick(["\n", "\r", "\r\n"]));
  const file = random.pick([text, Buffer.from(`\ufeff${text}`)]);
  let progress = 0;
  const counts = await library.restoreBackup(copy, [file], { onProgress: (cells) => (progress = cells) });
  assert.deepEqual([counts, progress], [{ cells: 5, observers: 1 }, 5]);
  assert.deepEqual((await copy.find(table, "by", [1]))?.value, values);
  assert.equal(await codeOf(() => start(copy, "removed")), "INVALID_ARGUMENT");
  assert.equal(await codeOf(() => library.restoreBackup(copy, lines)), "INVALID_ARGUMENT");
  assert.deepEqual(
    (await catalogue()).map(({ length }) => length),
    [2, 2, 1],
  );
  await other.closeTidily();

  const value = { $Float32Array: "AACAPw==" };
  const old = [
    { kind: "percolator-kv backup", format: 1 },
    { kind: "cell", table: "t", row: "", column: "", value },
  ]
    .map((line) => `${JSON.stringify(line)}\n`)
    .join("");
  const sha256 = createHash("sha256").update(old).digest("hex");
  const heir = await new Island(island.world, `${name}.heir`).openPlainly();
  await library.restoreBackup(heir, [old, JSON.stringify({ kind: "end", cells: 1, observers: 0, sha256 })]);
  assert.deepEqual(await heir.get(table, "", "").finally(() => heir.close()), value);
}

/** The operator's calls name locks and versions as they are, and `check` finds records that are sound but make no sense. */
export async function lookIntoStore(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["n"] } });
  const options = { lockTtlMs: 3000, tuning: { headWrites: 2, inlineBytes: 16, pageRecords: 2 } };
  const wire = island.wire();
  const [db, owner] = [await island.openPlainly(options), await island.openPlainly(options, wire)];
  await db.ensureIndexes(table);
  const values = ["a value that is long", undefined, 2, 3];
  for (const value of values)
    await db.transaction((tx) => (value ? tx.set(table, "a", "v", value) : tx.delete(table, "a", "v")));
  const tx = await owner.begin();
  tx.set(table, "a", "v", "another value that is long");
  tx.set(table, "b", "n", 0);
  await tx.flush();
  const { lock, versions } = await library.cellHistory(db, { table: "t", row: "a", column: "v" });
  assert.deepEqual(
    [lock?.change, (await collect(versions)).map(({ change, value }) => [change, value])],
    ["put", values.toReversed().map((value) => [value ? "put" : "delete", value])],
  );
  const locks = await collect(library.listLocks(await island.openPlainly()));
  assert.deepEqual(locks.map((each) => each.table).sort(), ["index by of t", "index by of t", "t", "t"]);
  assert.deepEqual(await library.resolveLocks(db), { resolved: 0, alive: 4 });
  let records = 0;
  const report = await library.check(db, { onProgress: (count) => (records = count) });
  assert(report.faults === 0 && report.records === records && records > 5, JSON.stringify(report));

  const cell = cellAt("t", "a", "v");
  const forge = (change: (head: Head) => Partial<Head>) => {
    const head = decodeHead((island.store.peek(cell.key) as StoredRecord).value, cell);
    island.store.apply({ kind: "put", ...cell.key, value: encodeHead({ ...head, ...change(head) }, cell, 2) });
  };
  const harms = [
    () => forge(() => ({ fence: 1e9 })),
    () => forge(() => ({ oldest: 0 })),
    () => forge(({ writes }) => ({ writes: [writes[0], ...writes] })),
    () => island.remove(island.records(space.data).slice(0, 1)),
    () =>
      forge(({ writes: [newest, ...older] }) => ({
        writes: [{ ...newest, change: new InlinePut(Uint8Array.of(255)) }, ...older],
      })),
    () => island.remove(island.records(space.history)),
    () => {
      const [record] = island.records(space.history);
      const [write] = decodeHistory(record, cell);
      island.store.apply({ kind: "put", ...record, value: encodeHistory([write, write], record) });
    },
    () => island.remove(island.records(space.data).slice(-1)),
    () => {
      wire.connect = () => Promise.reject(new library.PercolatorError("STORE_UNSAFE", "It no longer syncs."));
    },
  ];
  const sound = [space.heads, space.history, space.data].flatMap((it) => island.records(it));
  for (const harm of harms) {
    harm();
    const checker = harm === harms.at(-1) ? owner : await island.openPlainly(options);
    const faults = await library.check(checker).then(
      (it) => it.faults,
      (error) => Number(error.code === "CORRUPT"),
    );
    assert(faults > 0, `check overlooked ${harm}`);
    for (const record of sound) island.store.apply({ kind: "put", ...record });
  }
  island.excuse();
  wire.silence();
  await time.sleep(3500);
  assert.deepEqual([await library.resolveLocks(db), island.lockedCells()], [{ resolved: 4, alive: 0 }, []]);
}
