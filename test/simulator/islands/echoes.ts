import assert from "node:assert/strict";
import type { Table } from "../../../src/index.js";
import { codeOf, type Island, rowNames } from "./island.js";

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

/** A handler writes back its row, and forgets to await a change of it. That change is refused, or the handler hears of it. */
export async function forgetAwaitInHandler(island: Island): Promise<void> {
  const { library, random, time } = island.world;
  const [table, seen]: Table[] = [library.table("t"), library.table("seen")];
  const db = await island.openPlainly();
  const strayReads = random.pick([1, 1, 2]);
  const echo = library.observer("echo", table, library.everyColumn, async (tx, { row, column, value }) => {
    tx.set(seen, row, column, value);
    if (value !== "raw") return;
    tx.setRow(table, row, (await tx.getRow(table, row)) ?? {});
    void codeOf(async () => {
      for (const other of rowNames(strayReads)) await tx.get(seen, other, "");
      tx.set(table, row, column, "tidy");
    });
  });
  await db.startWorker([echo]);
  await db.transaction((tx) => tx.set(table, "r", "b", 0)).then(() => db.settled());
  await db.transaction((tx) => tx.set(table, "r", "a", "raw"));
  await time.sleep(500);
  assert.deepEqual([await db.get(table, "r", "a"), await db.get(seen, "r", "a")], ["raw", undefined]);
  island.excuse();
}
