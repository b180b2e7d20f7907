// Small programs whose clients are each held at any of their calls, so that three or four holds come together.
import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import { controlKey } from "../../../src/encoding/keys.js";
import type { Database, OpenOptions, Table } from "../../../src/index.js";
import { isRead } from "../../../src/store/room.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";
import type { Wire } from "./wire.js";

/** Clients place one table on two stores, and another beside it, while an old one writes. What was acknowledged stays. */
export async function scramblePlacing(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const stores = [island.wireAway(), island.wireAway()];
  const old = await island.openPlainly({ commit: random.pick(["auto", "async"]) }, island.wire().jitter(0.2));
  const write = (db: Database, row: string) => db.transaction((tx) => tx.set(table, row, "", 0)).then(() => row);
  const refused = (error: Error & { code: string }) =>
    void assert.match(error.code, /^INVALID_ARGUMENT$/, error.message);
  const maps: NonNullable<OpenOptions["place"]>[] = [
    { t: stores[0] },
    random.pick([{ t: stores[0] }, { t: stores[1] }, { u: stores[1] }]),
  ];
  const place = async (map: (typeof maps)[number], row: string) =>
    write(await island.openPlainly({ place: map }, island.wire().jitter(0.2)), row);
  const rows = await Promise.all(
    [
      ...maps.map((map, at) => time.sleep(random.pick([0, 100])).then(() => place(map, `new ${at}`))),
      time
        .sleep(random.next() * 400)
        .then(() =>
          write(old, "old").catch((error) => (error.code === "COMMIT_UNKNOWN" ? "unknown" : Promise.reject(error))),
        ),
    ].map((work) => work.catch(refused)),
  );
  const all = [{}, ...maps, { ...maps[0], ...maps[1] }];
  const opened = await Promise.all(all.map((map) => island.openPlainly({ place: map, create: false }).catch(refused)));
  const db = opened.find(Boolean) ?? assert.fail("no map opens the store");
  const found = (await db.list(table)).rows.map(({ row }) => row);
  assert.deepEqual(
    found,
    rows.flatMap((row) => (row === "unknown" ? found.filter((it) => it === "old") : (row ?? []))),
  );
  island.excuse();
}

/** Reads that hold no history back meet overwrites, deletes and collections between their calls. None takes that for damage. */
export async function scrambleLookups(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const options = { tuning: { inlineBytes: 8, headWrites: 2 }, lockTtlMs: 150 };
  const wire = island.wire();
  const [db, rival] = [await island.openPlainly(options, wire), await island.openPlainly(options)];
  const cell = { table: "t", row: "a", column: "" };
  const [deletes, writes] = [random.chance(0.3), random.chance(0.7)];
  const put = () => rival.transaction((tx) => tx.set(table, "a", "", "a long value"));
  const lock = () => rival.transaction((tx) => tx.getForUpdate(table, "a", "").then(() => tx.set(table, "b", "", 0)));
  const isObserved = random.chance(0.3);
  if (isObserved) await rival.startWorker([library.observer("o", table, "", () => {})]);
  const looks = [
    async () => assert((await db.get(table, "a", "")) === "a long value" || deletes),
    async () => collect((await library.cellHistory(db, cell)).versions),
    async () => assert.deepEqual((await library.check(db)).messages, []),
  ];
  for (const look of looks) {
    for (let count = random.integer(1, 3); count > 0; count--)
      await put().then(() => (random.chance(0.3) ? lock() : rival.settled()));
    if (random.chance(0.5)) await leaveCommittedLock(island, table);
    let skip = random.pick([0, 0, 1, 1, 2]);
    const places = look === looks[2] && random.chance(0.4) ? /^[hg]/ : /^[dy]/;
    wire.intercept = async (batch) => {
      const isAway = batch.some((call) =>
        places.test(call.kind === "scan" ? call.start.row : ((call as { row?: string }).row ?? "")),
      );
      if (isAway && (skip-- === 0 || look === looks[0])) {
        wire.mend();
        // Then its lease lapses.
        if (random.chance(0.3)) island.processOf(db).pause(1500);
        if (isObserved && look === looks[2]) await rival.removeObserver("o");
        if (writes) await (deletes ? rival.transaction((tx) => tx.delete(table, "a", "")) : put());
        await island.world.time.sleep(600);
        await rival.gc({ keepMs: 0 });
      }
      return wire.apply(batch);
    };
    await look();
    wire.mend();
  }
  island.excuse();
}

/** Its owner dies past the commit point, with a lock on row "a". */
async function leaveCommittedLock(island: Island, table: Table): Promise<void> {
  const wire = island.wire();
  const owner = await island.openPlainly({ commit: "two-phase", tuning: { inlineBytes: 8 } }, wire);
  await owner.transaction((tx) => ["primary", "a"].map((row) => tx.set(table, row, "", "a long value")));
  wire.silence();
  await owner.close();
}

/** At any step of a build, writers who know of the index and dead ones who do not give and take a unique key. */
export async function scrambleBuild(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t", { indexes: { by: { columns: ["u"], unique: true } } });
  const [wire, doomedWire] = [island.wire(), island.wire()];
  const [builder, db] = [await island.openPlainly({}, wire), await island.openPlainly({ lockTtlMs: 300 })];
  const doomed = await island.openPlainly({ lockTtlMs: 300, commit: "async" }, doomedWire);
  const change = (client: Database, row: string, key: number | undefined) =>
    client.transaction((tx) => (key ? tx.set(table, row, "u", key) : tx.delete(table, row, "u")));
  const keys = async (index?: "by") => (await db.list(table, { index })).rows.map(({ row, value }) => row + value.u);
  const claim = async (row: string, key: number) => {
    const isTaken = (await keys()).some((held) => held.endsWith(`${key}`) && !held.startsWith(row));
    if (!isTaken) await change(db, row, key);
  };
  const interlude = async () => {
    for (const { state } of await library.listIndexes(await island.openPlainly()))
      assert.match(state, /^(building|ready)$/);
    await claim("x", 1);
    dieAfterLocks(doomedWire);
    void change(doomed, "x", random.pick([undefined, undefined, 2])).catch(() => {});
    await time.sleep(20);
    // A snapshot that is no newer than the lock would pass it.
    await (await db.begin()).rollback();
    await (random.chance(0.6) ? claim(random.pick(["x", "y", "y"]), 1) : keys());
  };
  const [atChanges, isSlow] = [random.chance(0.8), random.chance(0.7)];
  let skip = atChanges ? random.pick([0, 1, 1, 1, 2]) : random.integer(0, 15);
  wire.intercept = (batch) => {
    const counts = !atChanges || batch.some((call) => call.kind === "swap" && call.row === controlKey.row);
    if (counts && skip-- === 0) return interlude().then(() => wire.apply(batch), island.fail);
    const changesHead = batch.some(
      (call) => call.kind === "atomic" || (call.kind === "swap" && call.row[0] === space.heads),
    );
    return isSlow && changesHead ? time.sleep(300).then(() => wire.apply(batch)) : undefined;
  };
  await builder.ensureIndexes(table);
  assert.deepEqual((await keys("by")).sort(), await keys());
  assert.deepEqual((await library.check(db)).messages, []);
  island.excuse();
}

function dieAfterLocks(wire: Wire): void {
  wire.intercept = (batch) => {
    if (!batch.some(({ kind }) => kind === "swap")) return undefined;
    wire.apply(batch);
    wire.silence();
    return new Promise(() => {});
  };
}

/** A handler fails on one value while the next is on its way, and the sign of that one may be lost. It is processed. */
export async function scrambleFailure(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const table: Table = library.table("t");
  const wire = island.wire();
  const [db, writer] = [await island.openPlainly(), await island.openPlainly({ commit: "two-phase" }, wire)];
  let last: unknown;
  const handler = library.observer("o", table, "", (_, { value }) => {
    if (value === 1) throw new Error("planned");
    last = value;
  });
  const worker = await db.startWorker([handler], { maxAttempts: 1 });
  await db.settled();
  await worker.close();
  await writer.transaction((tx) => tx.set(table, "a", "", 1));
  const dies = random.chance(0.4);
  let isNotified = false;
  wire.intercept = async (batch) => {
    if (!batch.every(isRead)) await time.sleep(random.pick([0, 500, 500]));
    if (dies && isNotified) {
      wire.apply(batch.filter(({ kind }) => kind !== "increment"));
      return new Promise(() => {});
    }
    isNotified ||= batch.some((call) => call.kind === "put" && call.row[0] === space.notifications);
    return wire.apply(batch);
  };
  void writer.transaction((tx) => tx.set(table, "a", "", 2)).catch(() => {});
  await time.sleep(random.next() * 1200);
  await db.startWorker([handler], { maxAttempts: 1 });
  await time.sleep(2000);
  const code = await codeOf(() => db.settled({ timeoutMs: 15_000 }));
  assert.deepEqual([code, last], (await db.get(table, "a", "")) === 2 ? ["ok", 2] : ["OBSERVER_FAILED", undefined]);
  island.excuse();
}
