import { isDeepStrictEqual } from "node:util";
import { atLine, faultAt, type LineName } from "../../admin/lines.js";
import { describeCell } from "../../encoding/cell.js";
import type { Table, Transaction } from "../../index.js";
import { lineOf, type Row } from "./row.js";
import { nameOfKey, rowNumbering } from "./row-names.js";

export interface ImportCounts {
  rows: number;
  cells: number;
  /** Cells that had another value. */
  replaced: number;
}

export interface LoadOptions {
  readonly keys: readonly string[];
  readonly overwrite: boolean;
  /** In milliseconds. */
  readonly ttl?: number | undefined;
}

const batchCells = 1000;
const batchLength = 4 * 1024 * 1024;

/** Writes the rows in batches, each flushed to the store. Columns that the file does not have stay. */
export async function loadRows(
  tx: Transaction,
  table: Table,
  rows: AsyncIterable<Row>,
  { keys, overwrite, ttl }: LoadOptions,
): Promise<ImportCounts> {
  const counts = { rows: 0, cells: 0, replaced: 0 };
  const nameOf = keys.length === 0 ? await rowNumbering(tx, table) : nameOfKey;
  const areRowsNew = keys.length === 0 || (await tx.scan(table, { limit: 1 }).next()).done;
  for await (const batch of batches(rows, nameOf)) {
    const olds = areRowsNew ? [] : await Promise.all(batch.map((cell) => isChanged(tx, table, cell)));
    for (const [index, { line, row, column, value }] of batch.entries()) {
      if (olds[index] && !overwrite)
        throw faultAt(line, `${describeCell({ table: table.name, row, column })} already has another value`);
      try {
        tx.set(table, row, column, value, { ttlMs: ttl });
      } catch (error) {
        throw atLine(line, error);
      }
    }
    counts.rows += batch.filter(({ isFirst }) => isFirst).length;
    counts.cells += batch.length;
    counts.replaced += olds.filter(Boolean).length;
    await tx.flush();
  }
  return counts;
}

interface LoadedCell {
  readonly line: LineName;
  readonly row: string;
  readonly column: string;
  readonly value: unknown;
  /** Of its row. */
  readonly isFirst: boolean;
}

/** A very wide row spans batches. */
async function* batches(rows: AsyncIterable<Row>, nameOf: (key: Row["key"]) => string): AsyncGenerator<LoadedCell[]> {
  const batch: LoadedCell[] = [];
  let heldLength = 0;
  for await (const record of rows) {
    const [line, row] = [lineOf(record), nameOf(record.key)];
    heldLength += record.length;
    for (const [index, [column, value]] of record.columns.entries()) {
      batch.push({ line, row, column, value, isFirst: index === 0 });
      if (batch.length < batchCells && heldLength < batchLength) continue;
      yield batch.splice(0);
      heldLength = 0;
    }
  }
  yield batch;
}

async function isChanged(tx: Transaction, table: Table, { line, row, column, value }: LoadedCell): Promise<boolean> {
  const old = await tx.get(table, row, column).catch((error) => Promise.reject(atLine(line, error)));
  return old !== undefined && !isDeepStrictEqual(old, value);
}
