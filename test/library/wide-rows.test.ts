import { type Transaction, table } from "percolator-kv";
import { expect } from "vitest";
import { everyScene, type Stage, scene } from "../hazards/stage.js";

const wide = table<Record<string, number>>("wide");
/** The buffer holds about 25 cells. */
const tuning = { keptHeads: 10, groupCells: 8, pageRecords: 16, bufferBytes: 20_000 };
const mistake = new Error("mistake");

async function rowAfter(stage: Stage, columns: number, fn: (tx: Transaction) => unknown) {
  const other = await stage.client();
  const row = Object.fromEntries(Array.from({ length: columns }, (_, at) => [`c${at}`, at]));
  await other.transaction((tx) => tx.setRow(wide, "row", row));
  await (await stage.client({ tuning })).transaction(fn);
  expect(await stage.lockedRows()).toEqual([]);
  return other.transaction((tx) => tx.getRow(wide, "row"));
}

const ways = {
  awaited: (tx: Transaction) => tx.deleteRow(wide, "row"),
  unawaited: (tx: Transaction) => void tx.deleteRow(wide, "row"),
  "in a savepoint": (tx: Transaction) => tx.savepoint(() => tx.deleteRow(wide, "row")),
};

for (const [way, deleteRow] of Object.entries(ways)) {
  everyScene(`a row that is wider than the buffer is deleted, ${way}`, async (stage) => {
    for (const columns of [30, 300]) expect(await rowAfter(stage.another(), columns, deleteRow)).toBeUndefined();
  });
}

scene("writes that follow the delete of a wide row stay, flushed or not", async (stage) => {
  const row = await rowAfter(stage, 30, async (tx) => {
    tx.set(wide, "row", "early", 1);
    await tx.flush();
    await tx.deleteRow(wide, "row");
    tx.set(wide, "row", "c1", -1);
    expect(await tx.getRow(wide, "row")).toEqual({ c1: -1 });
    await tx.flush();
    tx.set(wide, "row", "c2", -2);
    expect(await tx.getRow(wide, "row")).toEqual({ c1: -1, c2: -2 });
  });
  expect(row).toEqual({ c1: -1, c2: -2 });
});

scene("a savepoint undoes the delete of a wide row", async (stage) => {
  const row = await rowAfter(stage, 30, async (tx) => {
    await expect(tx.savepoint(() => tx.deleteRow(wide, "row").then(() => Promise.reject(mistake)))).rejects.toBe(
      mistake,
    );
    tx.delete(wide, "row", "c0");
  });
  expect(Object.keys(row ?? {})).toHaveLength(29);
});
