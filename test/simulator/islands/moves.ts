import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

/** A table is listed if it holds a value, and placed only if it holds nothing, whatever litter lies in it. */
export async function placeTable(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, other]: Table[] = [library.table("t"), library.table("u")];
  const tuning = { pageRecords: random.integer(1, 3) };
  const db = await island.open({ tuning });
  const litter = await db.begin();
  for (const row of "bcde".slice(random.integer(0, 3))) litter.set(table, row, "", 0);
  await litter.flush();
  await litter.rollback();
  const holds = random.chance(0.4);
  if (holds) await db.transaction((tx) => tx.set(table, random.pick([..."aff"]), "", 0));
  await time.sleep(20 * island.world.settings.latencyMs);
  assert.deepEqual(await library.listTables(db), holds ? ["t"] : []);

  const old = await db.begin({ commit: random.pick(["auto", "two-phase", "async"]) });
  await (random.chance(0.5) ? old.get(table, "a", "") : collect(old.scan(table)));
  old.set(other, "a", "", 0);
  const placing = island.open({ tuning, place: { [random.pick(["t", "t", "*"])]: island.another("a") } });
  if (holds) return assert.equal(await codeOf(() => placing), "INVALID_ARGUMENT");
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
