import assert from "node:assert/strict";
import { controlKey } from "../../../src/encoding/keys.js";
import type { Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, Island } from "./island.js";

/** A client whose map is out of date goes on with its tables, and is refused at the new one and at work on them all. */
export async function keepOldMap(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [home, placed]: Table[] = [library.table("t"), library.table("u", { indexes: { by: ["n"] } })];
  const earlier = random.chance(0.5) ? { v: island.wireAway() } : {};
  const old = await island.openPlainly({ place: earlier });
  if (random.chance(0.5)) await old.ensureIndexes(placed);
  const place = { ...earlier, u: island.wireAway() };
  const db = await island.openPlainly({ place });
  await db.ensureIndexes(placed);
  await db.transaction((tx) => tx.set(placed, "a", "n", 1, { ttlMs: 100_000 }));
  const calls: (() => Promise<unknown>)[] = [
    () => old.get(placed, "a", "n"),
    () => old.getRow(placed, "a"),
    () => old.list(placed, { index: random.pick(["by", undefined]) }),
    () => old.transaction((tx) => tx.set(placed, "b", "m", 0), { commit: random.pick(["auto", "async"]) }),
    () => old.ensureIndexes(library.table("u", { indexes: { other: ["n"] } })),
    () => old.dropIndex(placed, "by"),
    () => old.dropTable(placed),
    () => old.gc({ keepMs: 0 }),
    () => collect(library.exportBackup(old)),
    () => library.check(old),
    () => library.listTables(old),
    () => library.inspectCells(old, "u"),
    () => library.cellHistory(old, { table: "u", row: "a", column: "n" }),
    () => island.openPlainly({ place: earlier }),
  ];
  // Each may be the first to hear of the change.
  for (const call of [random.pick(calls), ...calls]) assert.equal(await codeOf(call), "INVALID_ARGUMENT", String(call));
  await old.transaction((tx) => tx.set(home, "a", "", 0));
  assert.deepEqual([(await db.find(placed, "by", [1]))?.row, (await library.listIndexes(db)).length], ["a", 1]);

  // Its sweeps and its workers must not take the table for empty.
  await db.transaction((tx) => tx.set(placed, "z", "kept", 0));
  await db.close();
  island.pass(200_000);
  const seen: string[] = [];
  const watching = library.observer("o", placed, "kept", (_, { row }) => seen.push(row));
  await codeOf(() => old.startWorker([watching]));
  await island.world.time.sleep(3000);
  await old.close();
  const next = await island.openPlainly({ place });
  await next.startWorker([watching]);
  await island.world.time.sleep(2000);
  assert.deepEqual(seen, ["z"]);
  assert.equal((await library.inspectCells(next, "u")).cells[0].content.kind, "none");
  island.excuse();
}

/** A store is used only for the database and the table that it was given for, and only while it is that store. */
export async function misplaceTable(island: Island, name: string): Promise<void> {
  const { library, random, time } = island.world;
  const [home, placed]: Table[] = [library.table("t"), library.table("u")];
  const refuse = async (opening: () => Promise<unknown>) =>
    assert.equal(await codeOf(opening), "INVALID_ARGUMENT", String(opening));
  const away = island.wireAway({ maxKeyBytes: 500 });
  const first = await island.openPlainly({ retentionMs: undefined, tuning: { deadCells: 1, burialDelayMs: 10 } });
  await refuse(() => island.openPlainly({ place: { u: away }, create: false }));
  const foreign = new Island(island.world, `${name}.foreign`);
  await (await foreign.openPlainly()).transaction((tx) => tx.set(placed, "a", "", 0));
  await foreign.close();
  if (random.chance(0.5)) foreign.remove(foreign.records(controlKey.row));
  await refuse(() => island.openPlainly({ place: { u: foreign.wire() } }));
  await first.transaction((tx) => tx.set(home, "a", "", 0));
  await first.transaction((tx) => tx.delete(home, "a", ""));
  await time.sleep(500);
  await refuse(() => island.openPlainly({ place: { [random.pick(["t", "*"])]: away } }));
  await first.close();

  const place = { u: away, ...(random.chance(0.5) && { t: island.wire() }) };
  const db = await island.openPlainly({ place });
  await db.transaction((tx) => [home, placed].map((table) => tx.set(table, "a", "", 1)));
  assert.equal(await codeOf(() => db.transaction((tx) => tx.set(placed, "long".repeat(150), "", 0))), "LIMIT_EXCEEDED");
  await refuse(() => island.openPlainly({ place: { ...place, u: island.wireAway() } }));
  await refuse(() => island.openPlainly({}, away));

  await time.sleep(20);
  const failure = random.pick(["cut", "silence"]);
  away[failure]();
  const late = await island.openPlainly({ place });
  assert.equal(await late.get(home, "a", ""), 1);
  if (failure === "cut") assert.deepEqual(island.hear(), ["STORE_UNAVAILABLE"]);
  away.mend();
  assert((await island.took(() => late.get(placed, "a", ""))) < (failure === "cut" ? 100 : 21_000));

  // With no order, it may be emptied between two calls of a batch.
  const empty = () => island.remove(island.records("", away.store), away.store);
  away.intercept = (batch) =>
    batch
      .toReversed()
      .map((call, at) => (at > 0 && empty()) || away.store.apply(call))
      .reverse();
  if (random.chance(0.5) || island.world.settings.declaredOrdered) empty();
  const read = random.pick([() => db.get(placed, "a", ""), () => db.getRow(placed, "a"), () => db.list(placed)]);
  assert.equal(await codeOf(read), "CORRUPT");
  island.excuse();
}
