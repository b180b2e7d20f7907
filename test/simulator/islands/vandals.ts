import assert from "node:assert/strict";
import { cellAt, cellOfKey, space } from "../../../src/encoding/cell.js";
import { clientsRow, collectorKey, controlKey, reservationKey, workersRow } from "../../../src/encoding/keys.js";
import type { Database, Table, Transaction } from "../../../src/index.js";
import type { Page } from "../../../src/store/contract.js";
import { keyId } from "../../../src/store/key-range.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

type Stored = Page["records"][number];

const rows = ["a", "b", "c"];
const tuning = { headWrites: 2, inlineBytes: 24, chunkBytes: 64, pageRecords: 4 };

/** Gives what each snapshot holds, and the records as they were before the last write. */
async function fill(island: Island, db: Database, table: Table) {
  const { random } = island.world;
  const states: { at: number; values: Record<string, string> }[] = [];
  let older: Stored[] = [];
  for (let round = 0; round < 6; round++) {
    const changes = rows.flatMap((row) =>
      round === 0 || row === "a" || random.chance(0.5) ? [[row, `${round}`.padEnd(random.pick([1, 99]), row)]] : [],
    );
    if (round === 5) {
      await island.world.time.sleep(50 * island.world.settings.latencyMs);
      older = island.records();
    }
    await db.transaction((tx) => {
      for (const [row, value] of changes) tx.set(table, row, "v", value);
    });
    const snapshot = await db.snapshot();
    states.push({ at: snapshot.ts, values: { ...states.at(-1)?.values, ...Object.fromEntries(changes) } });
    await snapshot.close();
  }
  await island.world.time.sleep(50 * island.world.settings.latencyMs);
  return { states, older };
}

/** One record is garbled or lost. Every read is right or says `CORRUPT`, `check` finds it, and collection goes on. */
export async function damageRecord(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const writer = await island.open({ tuning });
  const { states } = await fill(island, writer, table);
  await writer.close();
  const kind = random.pick([space.heads, space.history, space.data]);
  const victims = island.records().filter(({ row }) => row[0] === kind);
  if (victims.length === 0) return;
  const victim = random.pick(victims);
  const { row, column, value, revision } = victim;
  // A head that is lost with no trace is a cell that never was.
  const isLost = random.chance(0.5) && (kind !== space.heads || row.endsWith("a"));
  const garbled = Uint8Array.from(value);
  garbled[random.integer(0, value.length - 1)] ^= 1 << random.integer(0, 7);
  island.store.apply(
    isLost ? { kind: "remove", row, column, expected: revision } : { kind: "put", row, column, value: garbled },
  );

  const db = await island.open({ tuning });
  assert((await library.check(db)).faults > 0, `check overlooked the damage to ${keyId(victim)}`);
  const damaged = cellOfKey(victim).row;
  for (const { at, values } of states) {
    const snapshot = await db.snapshot({ at });
    for (const each of rows) {
      if (each === damaged && isLost && kind === space.heads) continue;
      const code = await codeOf(async () => assert.equal(await snapshot.get(table, each, "v"), values[each]));
      assert(code === "ok" || (code === "CORRUPT" && each === damaged), `a read of ${each} ended in ${code}`);
    }
    await snapshot.close();
  }
  if (!(isLost && kind === space.heads)) {
    const written = new Set(states.map(({ values }) => values[damaged])).size;
    const lookups = [
      async () => assert.equal(await db.get(table, damaged, "v"), states.at(-1)?.values[damaged]),
      async () => {
        const { versions } = await library.cellHistory(db, { table: "t", row: damaged, column: "v" });
        assert((await collect(versions)).length === written || (isLost && kind === space.history));
      },
      async () => assert.equal((await collect(library.exportBackup(db))).length, rows.length + 2),
    ];
    for (const lookup of lookups) assert.match(await codeOf(lookup), /^(ok|CORRUPT)$/);
  }
  assert.deepEqual(await library.listTables(db), ["t"]);
  const pages = await Promise.all(rows.map((prefix) => library.inspectCells(db, "t", { prefix })));
  const cells = pages.flatMap((page) => page.cells);
  const shown = cells.flatMap((cell) => (cell.content.kind === "damaged" ? cell.row : []));
  assert.deepEqual(shown, kind === space.heads && !isLost ? [damaged] : []);
  await db.gc({ keepMs: 0 });
  const left = island.records().filter((record) => record.row[0] === space.history);
  assert(left.every((record) => cellOfKey(record).row === damaged));
  assert.match(String(island.hear()), shown.length === 0 ? /^(CORRUPT)?$/ : /^CORRUPT$/);
  island.excuse();
}

/** A dead owner's secondary is damaged while its primary moves on and is collected. Once mended, it has the right outcome. */
export async function damageSecondary(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const options = { lockTtlMs: 150, tuning: { headWrites: 2, inlineBytes: 8, deadCells: 1, burialDelayMs: 10 } };
  const wire = island.wire();
  const db = await island.openPlainly({ ...options, retentionMs: random.pick([undefined, Infinity]) });
  const tx = await (await island.openPlainly(options, wire)).begin();
  const value = random.pick([1, "a long value"]);
  for (const row of ["primary", "secondary"]) tx.set(table, row, "", value);
  await tx.flush();
  const commits = random.chance(0.8);
  wire.cutAtSwap(commits);
  void codeOf(() => tx.commit());
  await time.sleep(600);
  const { key } = cellAt("t", "secondary", "");
  const sound = island.store.peek(key) as Stored;
  island.garble(key);
  for (let round = 0; round < 2; round++) {
    for (let count = random.integer(0, 3); count > 0; count--)
      await db.transaction((it) =>
        random.chance(0.4) ? it.delete(table, "primary", "") : it.set(table, "primary", "", 0),
      );
    await time.sleep(50);
    await db.gc({ keepMs: 0 });
  }
  island.store.apply({ kind: "put", ...key, value: sound.value });
  if (random.chance(0.5)) await db.gc({ keepMs: 0 });
  assert.equal(await db.get(table, "secondary", ""), commits ? value : undefined);
  island.excuse();
}

/** The records that are only hints are all unreadable. Everything goes on. */
export async function damageHints(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const value = Uint8Array.of(1, 2, 3, 4, 5, 6);
  for (const key of [collectorKey, reservationKey, ...[clientsRow, workersRow].map((row) => ({ row, column: "x" }))])
    island.store.apply({ kind: "put", ...key, value });
  const db = await island.openPlainly({ retentionMs: undefined });
  await db.startWorker([library.observer("o", table, "", () => {})]);
  for (let count = 0; count < 3; count++)
    await db.transaction((tx) => tx.set(table, "a", "", count)).then(() => time.sleep(10));
  await db.settled({ timeoutMs: 500 });
  await db.gc({ keepMs: 0 });
}

/** One cell is put back to an older copy of itself, so that an index and its table disagree. `check` finds it. */
export async function damageIndex(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t", { indexes: { byV: { columns: ["v"], unique: random.chance(0.5) } } });
  const db = await island.open();
  const write = async (value: unknown) => {
    await db.transaction((tx) => tx.set(table, "a", "v", value));
    await island.world.time.sleep(50 * island.world.settings.latencyMs);
    return new Map(island.records().flatMap((each) => (each.row[0] === space.heads ? [[keyId(each), each]] : [])));
  };
  const [unfit] = (await write({ no: "key" })).values();
  await write(0);
  await db.ensureIndexes(table);
  const [older, newer] = [await write(1), await write(2)];
  island.store.apply({ kind: "put", ...unfit });
  assert((await library.check(db)).faults > 0, "check overlooked a value that no index can hold");
  island.store.apply({ kind: "put", ...(newer.get(keyId(unfit)) as Stored) });
  const changed = [...newer.values()].filter((record) => older.get(keyId(record))?.revision !== record.revision);
  for (const record of changed) {
    const old = older.get(keyId(record));
    if (old) island.store.apply({ kind: "put", ...old });
    else island.remove([record]);
    assert((await library.check(db)).faults > 0, `check overlooked an older ${record.row}`);
    island.store.apply({ kind: "put", ...record });
  }
}

/** The store is emptied, or put back to an older copy, under an idle client. That client commits nothing more. */
export async function resetStore(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const db = await island.open({ tuning });
  const { older } = await fill(island, db, table);
  const loss = random.pick(["everything", "counter", "counter", "control"]);
  if (loss === "control") {
    await (await db.startWorker([library.observer("o", table, "w", () => {})])).close();
    const { value } = older.find((record) => keyId(record) === keyId(controlKey)) as Stored;
    island.store.apply({ kind: "put", ...controlKey, value });
  } else {
    const counter = island.store.apply({ kind: "count" }) as number;
    island.store.apply({ kind: "increment", amount: -counter });
  }
  if (loss === "everything") island.remove(island.records());
  // Another may have begun to use an emptied store, and a new client learns of a lost counter from the first cell.
  if (loss === "everything" && random.chance(0.5)) await fill(island, await island.open({ tuning }), table);
  const client = loss === "counter" && random.chance(0.65) ? await island.open({ tuning }) : db;
  const work = random.pick<(tx: Transaction) => unknown>([
    async (tx) => tx.set(table, "a", "v", `${await tx.get(table, "a", "v")}!`),
    (tx) => tx.set(table, "a", "v", "blind"),
    (tx) => tx.list(table),
  ]);
  const commit = random.pick(["auto", "async"]);
  // An async one hears of the loss only with its commit point.
  const codes = commit === "async" ? /^(CORRUPT|COMMIT_UNKNOWN)$/ : /^CORRUPT$/;
  assert.match(await codeOf(() => client.transaction(work, { commit })), codes);
  assert.equal(await codeOf(() => client.get(table, "none", "v")), "CORRUPT");
  island.excuse();
}
