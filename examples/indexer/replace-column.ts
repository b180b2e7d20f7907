import { isDeepStrictEqual } from "node:util";
import type { Table, Transaction } from "percolator-kv";
import { written } from "./tables.js";

/** Keeps the memory of a transaction small, however large the page. */
const cellsPerFlush = 10_000;

/** Makes `cells`, by row, all that the page's column of `table` holds. It writes only those that differ. */
export async function replaceColumn<Value>(
  tx: Transaction,
  table: Table<Record<string, Value>>,
  page: string,
  cells: Map<string, Value> = new Map(),
): Promise<void> {
  const before = (await tx.get(written, page, table.name)) ?? new Map<string, unknown>();
  let changes = 0;
  for (const row of new Set([...before.keys(), ...cells.keys()])) {
    const value = cells.get(row);
    if (isDeepStrictEqual(value, before.get(row))) continue;
    if (value === undefined) tx.delete(table, row, page);
    else tx.set(table, row, page, value as Exclude<Value, undefined>);
    if (++changes % cellsPerFlush === 0) await tx.flush();
  }
  if (changes === 0) return;
  if (cells.size > 0) tx.set(written, page, table.name, cells);
  else tx.delete(written, page, table.name);
}
