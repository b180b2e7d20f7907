import type { Database, Reads, Table } from "../../src/index.js";
import { collect } from "../suite/collect.js";

export type Texts = Table<Record<string, string>>;

export { collect };

/** A table's values by "row/column", without the padding that makes some long. */
export async function textsOf(reads: Reads, table: Texts): Promise<Record<string, string>> {
  const entries = await collect(reads.scan(table));
  return Object.fromEntries(entries.map(({ row, column, value }) => [`${row}/${column}`, value.trimStart()]));
}

export function readTexts(db: Database, table: Texts): Promise<Record<string, string>> {
  return db.transaction((tx) => textsOf(tx, table));
}
