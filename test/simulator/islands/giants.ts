import assert from "node:assert/strict";
import { space } from "../../../src/encoding/cell.js";
import type { Table, Transaction } from "../../../src/index.js";
import { withOnePhase } from "../scenario.js";
import { collect } from "../tables.js";
import { Island, rowNames } from "./island.js";

/** A transaction of many cells or long values commits whole, and a program may end as soon as a large one has. */
export async function commitGiant(island: Island): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const tuning = { keptHeads: 8, groupCells: random.pick([3, 500]), pageBytes: random.pick([2 ** 13, 2 ** 22]) };
  const [count, bytes] = random.pick([
    [30, 1],
    [30, 1],
    [10, 5000],
    [3, 5000],
    [3, 150_000],
    [3, 100_000],
  ]);
  const wire = () => island.wire(bytes === 100_000 ? { ordered: true, optional: withOnePhase } : {});
  const db = await island.openPlainly({ tuning }, wire());
  const values = Array.from({ length: count }, (_, at) => `${at}`.padEnd(bytes, "."));
  const flushes = bytes !== 100_000 && random.chance(0.5);
  await db.transaction(async (tx) => {
    for (const [at, value] of values.entries()) {
      tx.set(table, library.key(at), "", value);
      if (flushes && at === count >> 1) await tx.flush();
    }
  });
  if (flushes || count > tuning.keptHeads) assert.deepEqual(island.lockedCells(), []);
  const counting = wire();
  const reader = await island.openPlainly({ tuning }, counting);
  let loaded = 0;
  counting.intercept = (batch) => {
    loaded += batch.filter((call) => call.kind === "get" && call.row[0] === space.data).length;
    return undefined;
  };
  await reader.transaction((tx) => tx.scan(table).next());
  assert(loaded <= 3 || tuning.pageBytes > bytes * count, `a scan loaded ${loaded} parts ahead`);
  const found = await reader.transaction((tx) => collect(tx.scan(table)));
  assert(String(found.map(({ value }) => value)) === String(values), "a large transaction was not read as written");
}

/** More cells than a batch holds, in one transaction or in two at once. */
export async function commitHorde(island: Island, name: string): Promise<void> {
  const { library, random } = island.world;
  const table: Table = library.table("t");
  const db = await island.openPlainly();
  const parts = random.pick([["a"], ["a", "b"]]);
  const rows = rowNames(1100 / parts.length);
  const commit = random.pick(["auto", "auto", "async"]);
  const write = (column: string) =>
    db.transaction((tx) => rows.map((row) => tx.set(table, row, column, 0)), { commit });
  await Promise.all(parts.map(write));
  const read = (tx: Transaction) =>
    random.chance(0.5)
      ? collect(tx.scan(table))
      : Promise.all(parts.flatMap((it) => rows.map((row) => tx.get(table, row, it))));
  await db.transaction(async (tx) =>
    tx.set(library.table("u"), "", "", (await read(tx)).filter((it) => it !== undefined).length),
  );
  assert.equal(await db.get(library.table("u"), "", ""), 1100);
  await db.dropTable(library.table("u"));
  if (random.chance(0.7)) return;
  await write("c").then(() => write("d"));
  const copy = await new Island(island.world, `${name}.copy`).openPlainly();
  const { cells } = await library.restoreBackup(copy, library.exportBackup(db));
  assert.deepEqual([cells, (await library.check(copy)).faults], [1100 + 2 * rows.length, 0]);
  assert.equal((await copy.transaction((tx) => collect(tx.scan(table)))).length, cells);
  await copy.close();
}

/** So many loops that their batches take turns. Each reads what it last wrote. */
export async function runThrong(island: Island): Promise<void> {
  const table: Table = island.world.library.table("t");
  const [loops, rounds] = island.world.random.pick([
    [70, 5],
    [40, 8],
    [550, 1],
  ]);
  const traits = island.world.random.chance(0.7) ? { ordered: true, optional: withOnePhase } : {};
  const db = await island.openPlainly({}, island.wire(traits));
  const loop = async (_: unknown, at: number) => {
    for (let round = 0; round < rounds; round++) {
      // So commits and reads are out of step.
      if (at % 10 > 0 && rounds > 1) await db.transaction((tx) => tx.get(table, `${at}`, ""));
      await db.transaction(async (tx) => {
        assert.equal((await tx.get(table, `${at}`, "")) ?? 0, round);
        tx.set(table, `${at}`, "", round + 1);
      });
    }
  };
  await Promise.all(Array.from({ length: loops }, loop));
}
