import assert from "node:assert/strict";
import type { Table, Transaction } from "../../../src/index.js";
import { collect } from "../tables.js";
import { codeOf, type Island } from "./island.js";

/** What programs get wrong ends promptly in an error, and leaves nothing half done. */
export async function makeMistakes(island: Island): Promise<void> {
  const { world } = island;
  const db = await island.open();
  const { library, random, time } = world;
  const table: Table<{ n: number }> = library.table("mistakes");
  const demand = (holds: boolean, fault: string) => holds || world.violate("retry", fault);
  const add = async (tx: Transaction, row: string) =>
    tx.set(table, row, "n", ((await tx.get(table, row, "n")) ?? 0) + 1);

  const inner = random.pick(["own", "other"]);
  const scans = random.chance(0.3);
  const startedMs = time.nowMs;
  const code = await codeOf(() =>
    db.transaction(async (tx) => {
      await (scans ? collect(tx.scan(table, { prefix: "own" })) : tx.get(table, "own", "n"));
      await db.transaction((nested) => add(nested, inner));
      await add(tx, scans ? "sum" : "own");
    }),
  );
  const isPrompt = time.nowMs - startedMs < 200 + 200 * world.settings.latencyMs;
  demand(isPrompt && code === (inner === "own" ? "INVALID_ARGUMENT" : "ok"), `a nested write ended in ${code}`);
  demand((await db.get(table, inner, "n")) === 1, "a nested write was not made just once");

  const ended = await db.transaction(async (tx) => ({ tx }));
  const closed = await db.snapshot();
  await closed.close();
  for (const use of [
    () => ended.tx.set(table, "late", "n", 1),
    () => ended.tx.get(table, "own", "n"),
    () => closed.get(table, "own", "n"),
  ])
    demand((await codeOf(use)) !== "ok", "a transaction or a snapshot was used after its end");
}

/** Code that disagrees with what the store has registered is refused, and changes nothing. */
export async function misdeclare(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [db, other] = [await island.open(), await island.open()];
  const declare = (columns: string[], unique = false): Table =>
    library.table("t", { indexes: { by: { columns, unique } } });
  const [table, output] = [declare(["a"]), library.table("output")];
  const start = async (name: string, column: string, options: { version?: number; outputs?: Table[] }) =>
    (await random.pick([db, other]).startWorker([library.observer(name, table, column, () => {}, options)])).close();
  await db.ensureIndexes(table);
  await start("first", "a", { version: 2 });
  await start("first", "a", { version: 2, outputs: [output] });
  await start("removed", "a", {});
  await db.removeObserver("removed");
  const catalogue = async () => [
    await library.listIndexes(db),
    (await db.observers()).map(({ name, version }) => [name, version]),
  ];
  const before = await catalogue();
  for (const mistake of [
    () => other.ensureIndexes(declare(["b"])),
    () => other.ensureIndexes(declare(["a"], true)),
    () => other.list(declare(["a", "b"]), { index: "by" }),
    () => other.transaction((tx) => tx.set(table, "x", "a", { no: "key" })),
    () => other.snapshot({ at: 1e6 }),
    () => start("first", "b", { version: 2 }),
    () => start("first", "a", { version: 1 }),
    () => other.startWorker([library.observer("first", library.table("u"), "a", () => {}, { version: 2 })]),
    async () => library.observer("self", table, "a", () => {}, { outputs: [table] }),
    () => start("second", "a", { outputs: [output] }),
    () => start("removed", "a", {}),
  ])
    assert.equal(await codeOf(mistake), "INVALID_ARGUMENT", String(mistake));
  assert.deepEqual(await catalogue(), before);
  assert.deepEqual((await db.list(table)).rows, []);

  // Rows that break a new index leave nothing of it.
  const value = random.pick([{ no: "key" }, "long ".repeat(300), "twice"]);
  const write = (row: string) => db.transaction((tx) => tx.set(table, row, "b", value));
  for (const row of "xy") await write(row);
  const strict: Table = library.table("t", { indexes: { strict: { columns: ["b"], unique: true } } });
  assert.match(await codeOf(() => other.ensureIndexes(strict)), /^(INVALID_ARGUMENT|LIMIT_EXCEEDED)$/);
  assert.deepEqual(await catalogue(), before);
  await write("z");
}
