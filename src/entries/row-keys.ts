import { PercolatorError } from "../base/errors.js";
import { type Cell, cellAt, describeCell, quote } from "../encoding/cell.js";
import { describeIndex, entryCell, type StoredIndex } from "../encoding/index-cells.js";
import { encodePart } from "../encoding/ordered-key.js";
import { decodeValue, encodeValue } from "../encoding/value.js";
import type { Source } from "../read/view.js";

export type CellSource = Pick<Source, "read">;

/** Two arrays in one index multiply. */
const maxRowEntries = 10_000;

/** The keys that a row has in an index, given the values of the index's columns. */
export function keysOf(index: StoredIndex, row: string, values: readonly unknown[]): string[] {
  if (values.includes(undefined)) return [];
  let keys = [""];
  for (const [at, value] of values.entries()) {
    const cell = { table: index.table, row, column: index.columns[at] as string };
    const what = (): string => `The ${describeCell(cell)} is in index ${quote(index.name)}, and so`;
    const parts = [...new Set((Array.isArray(value) ? value : [value]).map((part) => encodePart(part, what)))];
    if (keys.length * parts.length > maxRowEntries)
      throw tooLarge(index, row, `more than ${maxRowEntries} entries`, "Index shorter arrays");
    keys = keys.flatMap((start) => parts.map((part) => start + part));
  }
  return keys;
}

/** Reads the index's columns of the row. */
export async function readKeys(source: CellSource, index: StoredIndex, row: string): Promise<string[]> {
  const values = index.columns.map((column) => readValue(source, cellAt(index.table, row, column)));
  return keysOf(index, row, await Promise.all(values));
}

export function checkKeyLength(index: StoredIndex, row: string, key: string, maxKeyBytes: number): void {
  const entry = entryCell(index, key, row);
  const bytes = Buffer.byteLength(entry.table + entry.row + entry.column);
  if (bytes <= maxKeyBytes) return;
  const fault = `a key of ${bytes} bytes, where this store allows ${maxKeyBytes},`;
  throw tooLarge(index, row, fault, "Index a shorter value, such as a hash");
}

function tooLarge(index: StoredIndex, row: string, what: string, cure: string): PercolatorError {
  const fault = `Row ${quote(row)} would have ${what} in ${describeIndex(index)}`;
  return new PercolatorError("LIMIT_EXCEEDED", `${fault}. ${cure}.`);
}

export async function readValue<Value>(source: CellSource, cell: Cell): Promise<Value | undefined> {
  const { value } = await source.read(cell);
  return value && (decodeValue(value) as Value);
}

/** The write of an entry or of a row's keys. With no value, it is a delete. */
export function writeOf(cell: Cell, value: string | readonly string[] | undefined) {
  return { cell, value: value === undefined ? value : encodeValue(value, () => describeCell(cell)) };
}

/** `source`, as it will be once these are written. */
export function withOwn(source: CellSource, own: (cell: Cell) => { value: Uint8Array | undefined } | undefined) {
  return { read: async (cell: Cell) => own(cell) ?? source.read(cell) };
}
