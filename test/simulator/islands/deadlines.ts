import assert from "node:assert/strict";
import { cellAt, space } from "../../../src/encoding/cell.js";
import type { Reads, Table } from "../../../src/index.js";
import type { Operation } from "../../../src/store/contract.js";
import { isRead } from "../../../src/store/room.js";
import { withCounter } from "../scenario.js";
import { collect } from "../tables.js";
import { codeOf, type Island, rowNames } from "./island.js";

/** Overdue rows go whole, for every kind of reader and for none. The renewed one stays until its own deadline. */
export async function expireRows(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["a"] } });
  const options = { tuning: { pageRecords: random.pick([3, 512]) } };
  const [idle, writer] = [await island.openPlainly(options), await island.openPlainly(options)];
  await writer.ensureIndexes(table);
  const write = (rows: string[], ttlMs?: number) =>
    writer.transaction(async (tx) => {
      for (const row of rows) tx.setRow(table, row, { a: row, b: 0 }, { ttlMs });
      if (random.chance(0.3)) await tx.flush();
    });
  await write(rowNames(5), 100_000);
  await write(["r3"], 300_000);
  await write(["r4"]);
  const past = await writer.snapshot();
  await past.close();
  await time.sleep(20);
  const rowsIn = async (reads: Pick<Reads, "list">, index = random.pick(["by", undefined])) =>
    (await reads.list(table, { index, limit: 2 })).rows.map(({ row }) => row);
  const storedRows = async () => {
    const pages = await Promise.all(rowNames(5).map((prefix) => library.inspectCells(idle, "t", { prefix })));
    return pages.flatMap(({ cells }) => cells.find(({ content }) => content.kind !== "none")?.row ?? []);
  };
  const db = random.pick([idle, writer]);
  const ways: (() => Promise<unknown>)[] = [
    () => rowsIn(db),
    () => db.transaction((tx) => rowsIn(tx), { maxAttempts: random.integer(1, 2) }),
    () => db.begin().then((tx) => rowsIn(tx).finally(() => tx.rollback())),
    () => db.snapshot().then((snapshot) => rowsIn(snapshot).finally(() => snapshot.close())),
    () =>
      db.transaction(async (tx) => {
        const rows: string[] = [];
        assert(++runs <= 5, "it starts again for each overdue row");
        for (const row of [..."abcdef", ...rowNames(5)])
          if ((await tx.get(table, row, "b")) !== undefined) rows.push(row);
        return rows;
      }),
    () => time.sleep(5000).then(storedRows),
  ];
  await write([..."abcdef"], 100_000);
  await time.sleep(20);
  let runs = 0;
  island.pass(200_000);
  assert.deepEqual(await random.pick(ways)(), ["r3", "r4"]);
  const then = await db.snapshot({ at: past.ts });
  assert.deepEqual(await rowsIn(then), ["r0", "r1"]);
  await then.close();

  await time.sleep(1600);
  await writer.close();
  island.pass(200_000);
  await time.sleep(5000);
  assert.deepEqual(island.records(space.reminders), []);
  assert.deepEqual(await storedRows(), ["r4"]);
}

/** One overdue cell cannot be deleted: it is locked, damaged or on a store that is down. The others go, and readers open. */
export async function expireBesideObstacle(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, stuck]: Table[] = [library.table("t"), library.table(random.pick(["s", "u"]))];
  const obstacle = random.pick(["lock", "damage", "store"]);
  const away = island.wireAway();
  const options = { lockTtlMs: 600, place: obstacle === "store" ? { [stuck.name]: away } : {} };
  const db = await island.openPlainly(options);
  await db.transaction((tx) => {
    tx.set(stuck, "a", "", 1, { ttlMs: 1000 });
    for (const row of rowNames(3)) tx.set(table, row, "", 1, { ttlMs: 1000 });
  });
  await time.sleep(20);
  const holder = await (await island.openPlainly(options)).begin();
  if (obstacle === "lock") await holder.getForUpdate(stuck, "a", "");
  if (obstacle === "damage") island.garble(cellAt(stuck.name, "a", "").key);
  if (obstacle === "store") away.silence();
  await time.sleep(1000);
  for (const limitMs of [4000, obstacle === "store" ? 2500 : 200]) {
    const startedMs = time.nowMs;
    const snapshot = await db.snapshot();
    assert(time.nowMs - startedMs < limitMs, `a snapshot took ${time.nowMs - startedMs} ms beside a ${obstacle}`);
    assert.deepEqual(await collect(snapshot.scan(table)), []);
    if (obstacle === "lock") assert.equal(await codeOf(() => snapshot.get(stuck, "a", "")), "CONFLICT");
    await snapshot.close();
  }
  if (obstacle === "damage") assert.deepEqual(island.hear(), ["CORRUPT"]);
  if (obstacle !== "lock") return island.excuse();
  const reading = db.get(stuck, "a", "");
  await time.sleep(300);
  const renewed = random.pick([2, undefined]);
  if (renewed) holder.set(stuck, "a", "", renewed);
  await holder.commit();
  assert.equal(await reading, renewed);
}

/** On a clock that counts whole seconds, a cell is there until the clock shows its deadline, and gone as soon as it does. */
export async function expireOnTheSecond(island: Island): Promise<void> {
  const { library, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire({ optional: withCounter });
  const clockMs = () => Math.floor((wire.store.apply({ kind: "time" }) as number) / 1000) * 1000;
  wire.intercept = (batch) => batch.map((call) => (call.kind === "time" ? clockMs() : wire.store.apply(call)));
  const db = await island.openPlainly({ timeoutMs: 400 }, wire);
  // Other readers count back from the clock's reading, and so may be a second late.
  const read = () => db.snapshot().then((snapshot) => snapshot.get(table, "a", "").finally(() => snapshot.close()));
  const untilNextSecond = async () => {
    for (const startMs = clockMs(); clockMs() === startMs; ) await time.sleep(50);
  };
  await untilNextSecond();
  await db.transaction((tx) => tx.set(table, "a", "", 1, { ttlMs: 1000 }));
  assert.equal(await read(), 1);
  await untilNextSecond();
  assert((await island.took(() => db.get(table, "a", ""))) < 200, "a reader waited for the next second");
  assert.equal(await read(), undefined);
}

/** The only client is denied its writes of one kind as a renewed cell's first deadline comes. The next still deletes it. */
export async function expireForTheDead(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire({ ordered: false });
  const first = await island.openPlainly({ lockTtlMs: 300 }, wire);
  for (const ttlMs of [1000, 4000]) await first.transaction((tx) => tx.set(table, "a", "", 0, { ttlMs }));
  await time.sleep(20);
  const denied = random.pick(["put", "put", "swap", "remove"]);
  wire.intercept = (batch) =>
    batch.map((call) => (call.kind === denied ? new Error("injected fault") : wire.store.apply(call)));
  await time.sleep(2500);
  wire.silence();
  island.excuse();
  const db = await island.openPlainly({}, island.wire({ ordered: false }));
  await time.sleep(6000);
  assert.equal((await library.inspectCells(db, "t")).cells[0]?.content.kind ?? "none", "none");
}

/** An overdue cell is in an index with a column that another holds, or scans fail for a while. Snapshots open all the same. */
export async function sweepInVain(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: ["a", "b"] } });
  const wire = island.wire();
  const [db, other] = [await island.openPlainly({ lockTtlMs: 300 }, wire), await island.openPlainly()];
  await db.ensureIndexes(table);
  const rows = rowNames(random.integer(1, 3));
  await db.transaction((tx) => rows.map((row) => tx.set(table, row, "a", 1, { ttlMs: 200 })));
  const holder = await other.begin();
  holder.set(table, "r0", "b", 2);
  await holder.flush();
  await time.sleep(200);
  const look = async (row: string) => {
    const snapshot = await db.snapshot();
    assert.equal(await snapshot.get(table, row, "a").finally(() => snapshot.close()), undefined);
  };
  assert((await island.took(() => look("r1"))) < 2000, "a snapshot waited for a row that it does not read");
  const untilMs = time.nowMs + 1500;
  const isDenied = ({ kind }: Operation) => kind === "scan" && time.nowMs < untilMs;
  wire.intercept = (batch) =>
    batch.map((call) => (isDenied(call) ? new Error("injected fault") : wire.store.apply(call)));
  await holder.rollback();
  await Promise.all(rowNames(3).map(look));
  island.hear();
}

/** From the delete of an overdue cell on, the store is down for a while or refuses writes. Other cells can be read, and exported. */
export async function loseStoreInSweep(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const refuses = random.chance(0.5);
  // Where a timestamp takes a write, a store that refuses those cannot be read.
  const wire = island.wire(refuses ? { optional: withCounter } : {});
  const db = await island.openPlainly({ lockTtlMs: 1000 }, wire);
  await db.transaction((tx) => [tx.set(table, "brief", "", 0, { ttlMs: 50 }), tx.set(table, "kept", "", 1)]);
  await time.sleep(100);
  const refusal = new library.WriteRefused("The disk is full.");
  wire.intercept = (batch) => {
    if (refuses) return batch.map((call) => (isRead(call) ? wire.store.apply(call) : refusal));
    if (!batch.some(({ kind }) => kind === "atomic" || kind === "swap")) return undefined;
    if (random.chance(0.5)) wire.apply(batch);
    wire.cut(random.integer(1000, 4000));
    return wire.intercept?.(batch);
  };
  island.excuse();
  const snapshot = await db.snapshot();
  assert.equal(await snapshot.get(table, "kept", "").finally(() => snapshot.close()), 1);
  assert.match((await collect(library.exportBackup(db))).join(""), /"kept"/);
}

/** No client lives for long. An overdue cell goes all the same, as one closes or is told to collect. */
export async function expireForPassers(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const writer = await island.openPlainly();
  await writer.transaction((tx) => tx.set(table, "a", "", 0, { ttlMs: 1000 }));
  await writer.close();
  await time.sleep(1100);
  const isAsked = random.chance(0.5);
  const passer = await island.openPlainly(isAsked ? {} : { retentionMs: undefined });
  if (isAsked) await passer.gc();
  await passer.close();
  assert.deepEqual(island.records(space.reminders), []);
}

/** A client is busy for a while, and then idle. It deletes the cell of one that wrote the store's first deadline and left. */
export async function expireForTheIdle(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly();
  for (let count = random.integer(1, 3); count > 0; count--)
    await time.sleep(1200).then(() => db.transaction((tx) => tx.set(table, "busy", "", 0)));
  await time.sleep(random.pick([0, 3000]));
  const writer = await island.openPlainly();
  await writer.transaction((tx) => tx.set(table, "a", "", 0, { ttlMs: 500 }));
  await writer.close();
  await time.sleep(6000);
  assert.deepEqual(island.records(space.reminders), []);
}
