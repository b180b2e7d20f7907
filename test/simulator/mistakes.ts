import type { Database, Table, Transaction } from "../../src/index.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

async function codeOf(work: () => unknown): Promise<string | undefined> {
  try {
    await work();
    return undefined;
  } catch (error) {
    return (error as { code?: string }).code;
  }
}

/** What programs get wrong ends promptly in an error, and leaves nothing half done. */
export async function makeMistakes(world: World, db: Database): Promise<void> {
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
  demand(isPrompt && code === (inner === "own" ? "INVALID_ARGUMENT" : undefined), `a nested write ended in ${code}`);
  demand((await db.get(table, inner, "n")) === 1, "a nested write was not made just once");

  const ended = await db.transaction(async (tx) => ({ tx }));
  const closed = await db.snapshot();
  await closed.close();
  for (const use of [
    () => ended.tx.set(table, "late", "n", 1),
    () => ended.tx.get(table, "own", "n"),
    () => closed.get(table, "own", "n"),
  ])
    demand((await codeOf(use)) !== undefined, "a transaction or a snapshot was used after its end");
}
