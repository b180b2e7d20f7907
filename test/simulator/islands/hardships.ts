import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import { decodeControl } from "../../../src/encoding/control-record.js";
import { catalogueRow, controlKey } from "../../../src/encoding/keys.js";
import { encodeJson } from "../../../src/encoding/record.js";
import type { Database, Table } from "../../../src/index.js";
import type { Key, Operation, StoredRecord } from "../../../src/store/contract.js";
import { keyId } from "../../../src/store/key-range.js";
import { isRead, needsRoom } from "../../../src/store/room.js";
import { collect } from "../tables.js";
import { add, codeOf, type Island, rowNames } from "./island.js";

/** A full store refuses new values, and nothing else: one can read, delete and collect one's way out. */
export async function fillStore(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const options = { timeoutMs: 300, commit: random.pick(["auto", "two-phase", "async"]), tuning: { headWrites: 2 } };
  const full = random.chance(0.25) ? island.wireAway() : wire;
  const open = () => island.openPlainly({ ...options, place: full === wire ? {} : { t: full } }, wire);
  const db = await open();
  const copying = library.observer("o", table, "", () => {});
  await db.startWorker([copying]);
  for (let round = 0; round < 2; round++)
    await db.transaction((tx) => [..."abc"].map((row) => tx.set(table, row, "", row.repeat(random.pick([1, 3000])))));
  await db.settled({ timeoutMs: 5000 });
  const refuse = (isRefused: (call: Operation) => boolean) => {
    const refusal = new library.WriteRefused("The store is full.");
    const refusesWhole = island.world.settings.declaredOrdered || random.chance(0.5);
    full.intercept = (batch) =>
      batch.map((call) =>
        (refusesWhole ? batch.some(isRefused) : isRefused(call)) ? refusal : full.store.apply(call),
      );
  };
  const put = () => codeOf(() => db.transaction((tx) => [..."xy"].map((row) => tx.set(table, row, "", 0))));

  refuse(needsRoom);
  const refused = put();
  for (const row of "ab") await db.transaction((tx) => tx.deleteRow(table, row));
  assert.deepEqual([(await db.list(table)).rows.length, await refused], [1, "STORE_UNAVAILABLE"]);
  await db.settled({ timeoutMs: 5000 });
  await (await open()).gc({ keepMs: 0, timeoutMs: 5000 });
  assert.deepEqual(island.rowsWithHeads("t", full.store), ["c"]);

  await time.sleep(50);
  refuse((call) => !isRead(call));
  if (island.world.settings.optional?.includes("count")) {
    const refusedToo = put();
    const reader = await open();
    for (const client of [db, reader]) assert.equal((await client.list(table)).rows.length, 1);
    assert.equal(await refusedToo, "STORE_UNAVAILABLE");
  }
  // A commit point that is refused leaves no doubt.
  full.mend();
  const late = await db.begin();
  late.set(table, "c", "", 0);
  await late.flush();
  refuse((call) => call.kind === "swap");
  assert.equal(await codeOf(() => late.commit()), "STORE_UNAVAILABLE");
  full.mend();
  assert.equal(await put(), "ok");
  island.excuse();
}

/** Long values cross a slow link, however short the timeout, and small transactions go in between. */
export async function crossSlowLink(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({ timeoutMs: 1000 }, wire);
  const [count, bytes] = random.pick([
    [1, 900_000],
    [3, 300_000],
    [9, 100_000],
  ]);
  const value = Buffer.alloc(bytes, "long");
  // What it has learnt of a fast link must not outlast that.
  if (random.chance(0.3)) await db.transaction((tx) => tx.set(library.table("u"), "", "", value));
  await time.sleep(11_000);
  wire.bytesPerMs = 250;
  let isDone = false;
  const bustling = async () => {
    for (; !isDone; await time.sleep(500)) assert((await island.took(() => db.get(table, "none", ""))) < 1500);
  };
  const crossing = async () => {
    if (random.chance(0.5)) time.after(1500, () => wire.cut(100));
    const cancel = new AbortController();
    time.after(100, () => cancel.abort());
    const put = (row: string, signal?: AbortSignal) =>
      db.transaction((tx) => tx.set(table, row, "", value), { signal });
    await Promise.all([...rowNames(count).map((row) => put(row)), codeOf(() => put("r0", cancel.signal))]);
    for (const found of await db.transaction((tx) => collect(tx.scan(table))))
      assert(value.equals(found.value as Buffer));
  };
  await Promise.all([crossing().finally(() => (isDone = true)), bustling()]);

  // Those who queue for a link that has gone all fail within their timeout.
  time.after(100, () => wire.cut());
  const saving = rowNames(4).map((row) => codeOf(() => db.transaction((tx) => tx.set(table, row, "", value))));
  assert((await island.took(() => Promise.all(saving))) < 3500, "they waited out the store in turn");
  wire.mend();
  await db.transaction((tx) => tx.set(table, "last", "", value.subarray(0, 100_000)));
  island.excuse();
}

/** A batch is never answered, or is answered badly. The call goes on, unless the store's error is final. */
export async function meetBadAnswers(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const db = await island.openPlainly({ lockTtlMs: 60_000 }, wire);
  const ways: NonNullable<typeof wire.intercept>[] = [
    () => new Promise(() => {}),
    (batch) => wire.apply(batch).slice(1),
    (batch) => wire.apply(batch).map((answer) => (random.chance(0.5) ? new Error("injected fault") : answer)),
    (batch) => Promise.reject(wire.apply(batch) && new library.WriteRefused("It was not refused whole.")),
  ];
  for (const [count, way] of ways.entries()) {
    let skip = random.integer(0, 3);
    wire.intercept = (batch) => (skip-- === 0 ? way(batch) : undefined);
    await db.transaction(async (tx) => tx.set(table, "a", "", Number((await tx.get(table, "a", "")) ?? 0) + 1));
    assert.equal(await db.get(table, "a", ""), count + 1);
  }
  wire.intercept = () => Promise.reject(new library.PercolatorError("INVALID_ARGUMENT", "The right is denied."));
  assert((await island.took(async () => assert.equal(await codeOf(() => db.list(table)), "INVALID_ARGUMENT"))) < 100);
  wire.mend();

  // Errors in the background are told, and the work that met them goes on afterwards.
  const worker = await db.startWorker([library.observer("o", table, "", () => {})]);
  await db.settled();
  island.hear();
  const other = await island.openPlainly();
  const denied = random.pick([space.notifications, space.heads]);
  const isDenied = (call: Operation) => (call.kind === "scan" ? call.start : (call as Key)).row?.[0] === denied;
  wire.intercept = (batch) =>
    batch.some(isDenied) ? Promise.reject(new library.PercolatorError("STORE_UNSAFE", "It is denied.")) : undefined;
  await other.transaction((tx) => tx.set(table, "a", "", 0));
  await island.world.time.sleep(1000);
  assert(island.hear().includes("STORE_UNSAFE"), "an error in a worker was told to nobody");
  wire.mend();
  await other.settled({ timeoutMs: 6000 });
  await worker.close();
  const snapshot = await db.snapshot();
  wire.cut();
  await island.world.time.sleep(21_000);
  assert.deepEqual(island.hear(), ["STORE_UNAVAILABLE"]);
  wire.mend();
  await snapshot.close();
  assert((await island.took(() => db.close())) < 1200, "close waited for work that had failed");
  island.excuse();
}

/** A store of format 1 is raised before the first write of any kind, and not by a read. A later format is refused. */
export async function raiseFormat(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const reset = (format: number) => {
    island.remove(island.records());
    const value = encodeJson({ format, version: 0, safePoint: 0, pruneBelow: 0, observers: [] });
    island.store.apply({ kind: "put", ...controlKey, value });
  };
  const format = () => decodeControl(island.store.peek(controlKey)).format;
  const writes: ((db: Database) => Promise<unknown>)[] = [
    (db) => db.transaction((tx) => tx.set(table, "a", "", 0)),
    (db) => db.transaction((tx) => tx.set(table, "b", "", 0, { ttlMs: 1e9 })),
    (db) => db.transaction((tx) => tx.getForUpdate(table, "a", "")),
    (db) => db.transaction((tx) => tx.notify(table, "a", "")),
    () => island.openPlainly({ retentionMs: 1e7 }).then((db) => db.close()),
    (db) => db.ensureIndexes(library.table("u", { indexes: { by: ["n"] } })),
    async () => {
      const away = island.wireAway();
      for (let count = 0; count < 2; count++) await (await island.openPlainly({ place: { u: away } })).close();
      await assert.rejects(island.openPlainly({}, away), /home is another/);
    },
  ];
  reset(3);
  assert.equal(await codeOf(() => island.openPlainly()), "FORMAT_UNSUPPORTED");
  // Where an old client's lock may still land, nothing is buried before a pass has cleared those.
  reset(1);
  const ordered = random.chance(0.2);
  const burying = { retentionMs: undefined, tuning: { deadCells: 1, burialDelayMs: 10 } };
  const burier = await island.openPlainly(burying, island.wire({ ordered }));
  for (const isCleared of [ordered, true]) {
    await burier.transaction((tx) => tx.delete(table, "a", ""));
    await time.sleep(700);
    assert.equal(island.rowsWithHeads("t").length, Number(!isCleared));
    await burier.gc({ keepMs: 0 });
  }
  for (const rows of [["x"], ["y", "z"]]) {
    const wire = island.wire();
    const owner = await island.openPlainly({ commit: "async" }, wire);
    await owner.transaction((tx) => rows.map((row) => tx.set(table, row, "", 1)));
    wire.cut();
    await owner.close();
    for (const row of rows) assert.equal(await burier.get(table, row, ""), 1);
  }
  island.excuse();
  await burier.close();
  for (const write of writes) {
    reset(1);
    const db = await island.openPlainly();
    await db.list(table);
    assert.equal(format(), 1);
    await write(db);
    assert.equal(format(), 2, String(write));
    await db.close();
    await time.sleep(20);
  }
  island.remove(island.records(catalogueRow));
  assert.equal(await codeOf(() => island.openPlainly()), "CORRUPT");
}

/** An adapter keeps one object for each record, and changes its fields. */
export async function reuseRecords(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const kept = new Map<string, StoredRecord>();
  wire.intercept = (batch) =>
    wire.apply(batch).map((answer, at) => {
      const call = batch[at];
      if (call.kind !== "get" || !answer) return answer;
      kept.set(keyId(call), Object.assign(kept.get(keyId(call)) ?? {}, answer as StoredRecord));
      return kept.get(keyId(call));
    });
  const db = await island.openPlainly({ timeoutMs: 1000 }, wire);
  for (let total = 0, rounds = 4; rounds > 0; rounds--) {
    const callers = rowNames(random.integer(1, 3));
    await Promise.all(callers.map(() => db.transaction((tx) => add(tx, table, "a"))));
    total += callers.length;
    assert.equal(await db.get(table, "a", ""), total);
  }
}
