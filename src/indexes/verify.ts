import { hasCode, PercolatorError } from "../base/errors.js";
import { type Cell, headRow, quote } from "../encoding/cell.js";
import { covers, describeIndex, entryCell, entryTable, keysCell, type StoredIndex } from "../encoding/index-cells.js";
import { decodeValue } from "../encoding/value.js";
import { readKeys, readValue } from "../entries/row-keys.js";
import { viewPages } from "../read/pages.js";
import type { View } from "../read/view.js";

/** Compares an index with its table in one snapshot, both ways, and tells `note` of each fault. */
export async function verifyIndex(view: View, index: StoredIndex, note: (error: unknown) => void): Promise<void> {
  const fault = (row: string, what: string): void => {
    const cure = "Call db.dropIndex, and then db.ensureIndexes";
    note(new PercolatorError("CORRUPT", `The ${describeIndex(index)} ${what} row ${quote(row)}. ${cure}.`));
  };
  const keysFor = (row: string): Promise<string[]> =>
    readKeys(view, index, row).catch((error) => {
      if (!hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED")) throw error;
      fault(row, "cannot hold the values of");
      return [];
    });
  const checkRow = async (row: string): Promise<void> => {
    const [keys, listed = []] = await Promise.all([keysFor(row), readValue<string[]>(view, keysCell(index, row))]);
    const holders = await Promise.all(keys.map((key) => readValue(view, entryCell(index, key, row))));
    if (holders.some((holder) => holder !== row)) fault(row, "lacks an entry for");
    if (JSON.stringify(keys.toSorted()) !== JSON.stringify(listed.toSorted())) fault(row, "lists the wrong keys for");
  };
  const checkEntry = async (cell: Cell, value: Uint8Array): Promise<void> => {
    const row = String(decodeValue(value));
    if (!(await keysFor(row)).some((key) => entryCell(index, key, row).is(cell))) fault(row, "has a stray entry for");
  };
  const pagesOf = (table: string) => viewPages(view.session, view, headRow(table, ""));
  for await (const cells of pagesOf(index.table)) {
    const rows = new Set(cells.filter(({ cell }) => covers(index, cell)).map(({ cell }) => cell.row));
    await Promise.all(Array.from(rows, (row) => checkRow(row).catch(note)));
  }
  for await (const cells of pagesOf(entryTable(index)))
    await Promise.all(cells.map(({ cell, value }) => checkEntry(cell, value as Uint8Array).catch(note)));
}
