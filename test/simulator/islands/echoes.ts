import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import type { Island } from "./island.js";

/** A handler writes to the row that it watches. It comes to rest, and has then seen what each cell holds. */
export async function writeToOwnRow(island: Island): Promise<void> {
  const { library, random } = island.world;
  const [table, seen]: Table<Record<string, number>>[] = [library.table("t"), library.table("seen")];
  const db = await island.open();
  const raises = random.chance(0.7);
  const [flushFrom, purgeAt] = [random.integer(0, 5), 5];
  let runs = 0;
  const handler: Parameters<typeof library.observer<Record<string, number>>>[3] = async (
    tx,
    { row, column, value },
  ) => {
    assert(++runs < 100, "the handler keeps waking itself");
    if (value === undefined) return tx.delete(seen, row, column);
    tx.set(seen, row, column, value);
    for (const [other, held] of Object.entries((await tx.getRow(table, row)) ?? {}))
      tx.set(table, row, other, raises ? Math.max(held as number, value) : held);
    if (value >= flushFrom) await tx.flush();
    if (value === purgeAt) void tx.deleteRow(table, row);
  };
  await db.startWorker([library.observer("echo", table, library.everyColumn, handler)]);
  for (let round = 0; round <= purgeAt; round++) {
    const column = random.pick([..."abc"]);
    await db.transaction((tx) =>
      round < 4 && random.chance(0.2) ? tx.delete(table, "r", column) : tx.set(table, "r", column, round),
    );
    if (round < 4 && random.chance(0.3)) continue;
    await db.settled();
    assert.deepEqual(await db.getRow(seen, "r"), await db.getRow(table, "r"));
  }
}
