import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import type { Table, Transaction } from "../../index.js";

/** Keys that differ give names that differ, whatever their parts hold. */
export function nameOfKey(parts: readonly string[]): string {
  return parts.length === 1 ? (parts[0] as string) : JSON.stringify(parts);
}

/** Padded, so that rows sort as the file had them. */
const digits = 10;

/** Names rows that have no key. It counts on from the table's last row, so that a second file overwrites nothing. */
export async function rowNumbering(tx: Transaction, table: Table): Promise<() => string> {
  let count = 0;
  for await (const { row } of tx.scan(table, { reverse: true, limit: 1 })) {
    if (row.length !== digits || /\D/.test(row))
      throw invalid(`The table has rows with names, such as ${quote(row)}. Say with --key which column names a row.`);
    count = Number(row);
  }
  return () => String(++count).padStart(digits, "0");
}
