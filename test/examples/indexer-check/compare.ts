import { isDeepStrictEqual } from "node:util";
import type { Database } from "percolator-kv";
import { computeIndex } from "../../../examples/indexer/batch.js";

/** Compares every stored cell of the index with a recomputation from the folder. */
export async function compareWithScratch(db: Database, folder: string) {
  const expected = await computeIndex(folder, () => {});
  const differences: string[] = [];
  let cells = 0;
  await using snapshot = await db.snapshot();
  for (const [table, rows] of expected) {
    const differ = (...details: unknown[]) => differences.push(`${table.name} ${JSON.stringify(details)}`);
    for await (const { row, column, value } of snapshot.scan(table)) {
      const wanted = rows.get(row)?.get(column);
      if (!isDeepStrictEqual(value, wanted)) differ(row, column, { value, wanted });
      rows.get(row)?.delete(column);
      cells++;
    }
    for (const [row, columns] of rows) for (const column of columns.keys()) differ(row, column, "is missing");
  }
  return { cells, differences };
}
