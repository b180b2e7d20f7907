import assert from "node:assert/strict";
import type { Store, Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

/** A table is listed if it holds a value, and placed only if it holds nothing, whatever litter lies in it. */
export async function placeTable(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, other]: Table[] = [library.table("t"), library.table("u")];
  const tuning = { pageRecords: random.integer(1, 3) };
  const db = await island.open({ tuning });
  const litter = async (row: string) => {
    const tx = await db.begin();
    tx.set(table, row, "", 0);
    await tx.flush().then(() => tx.rollback());
  };
  await Promise.all([..."bcde".slice(random.integer(0, 2))].map(litter));
  const holds = random.chance(0.4);
  if (holds) await db.transaction((tx) => tx.set(table, random.pick([..."aff"]), "", 0));
  await time.sleep(20 * island.world.settings.latencyMs);
  assert.deepEqual(await library.listTables(db), holds ? ["t"] : []);

  const old = await db.begin({ commit: random.pick(["auto", "two-phase", "async"]) });
  await (random.chance(0.5) ? old.get(table, "a", "") : collect(old.scan(table)));
  old.set(other, "a", "", 0);
  const placing = island.open({ tuning, place: { [random.pick(["t", "t", "*"])]: island.another("a") } });
  if (holds) return assert.equal(await codeOf(() => placing.finally(() => old.rollback())), "INVALID_ARGUMENT");
  const placed = await placing;
  const rows = [..."abcdef"];
  await placed.transaction((tx) => rows.map((row) => tx.set(table, row, "", 1, { ttlMs: 60_000 })));
  assert.notEqual(await codeOf(() => old.commit()), "ok", "a read of a table that has moved still counted");

  await time.sleep(20 * island.world.settings.latencyMs);
  const isOverdue = random.chance(0.7);
  if (isOverdue) island.pass(120_000);
  const snapshot = await placed.snapshot();
  assert.equal((await collect(snapshot.scan(table))).length, isOverdue ? 0 : rows.length);
  await snapshot.close();
}

/** A placed store grows slow, and then hangs. Those who write at home soon go at their own pace again. */
export async function outliveStore(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const table: Table = library.table("t");
  await island.open();
  const away = island.another("a");
  let delayMs = 0;
  const run: Store["run"] = (...call) => time.sleep(delayMs).then(() => away.run(...call));
  const db = await island.open({ place: { away: { ...away, run } }, retentionMs: 1000, tuning: { pageRecords: 2 } });
  const commitMs = async () => {
    const startedMs = time.nowMs;
    await db.transaction((tx) => [..."abcdefgh"].map((row) => tx.set(table, row, "", startedMs)));
    return time.nowMs - startedMs;
  };
  delayMs = random.pick([100, 200]);
  for (let count = 0; (await commitMs()) < 50 + 50 * settings.latencyMs; await time.sleep(300))
    assert(count++ < 60, "a collector that is behind does not slow its client");
  delayMs = 9000;
  await time.sleep(1500);
  for (let count = 0; count < 3; count++) assert((await commitMs()) < 100 + 50 * settings.latencyMs, "home is held up");
  delayMs = 0;
  island.excuse();
}

/** A transaction that needs a store which hangs holds up a hot cell's other writers only by its lock. */
export async function shareHotCell(island: Island): Promise<void> {
  const { library, random, time, settings } = island.world;
  const [table, far]: Table<{ n: number }>[] = [library.table("t"), library.table("away")];
  await island.open();
  const away = island.another("a");
  let delayMs = 0;
  const run: Store["run"] = (...call) => time.sleep(delayMs).then(() => away.run(...call));
  const db = await island.open({ place: { away: { ...away, run } }, commit: "auto" });
  const add = (isFar: boolean) =>
    db.transaction(async (tx) => {
      tx.set(table, "hot", "n", ((await tx.get(table, "hot", "n")) ?? 0) + 1);
      if (isFar) tx.set(far, "a", "n", 0);
    });
  const loop = async () => {
    for (let count = 0; count < 4; count++) await add(false);
  };
  const hot = Promise.all([loop(), loop(), loop(), loop()]);
  await time.sleep(random.next() * 20 * settings.latencyMs);
  delayMs = 5000;
  const spanning = add(true);
  const isDone = await Promise.race([hot, time.sleep(4000)]);
  delayMs = 0;
  assert(isDone || island.lockedCells().length > 0, "a hot cell is held up, though it has no lock");
  await Promise.all([hot, spanning]);
  assert.equal(await db.get(table, "hot", "n"), 17);
}
