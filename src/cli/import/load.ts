import { isDeepStrictEqual } from "node:util";
import { atLine, faultAt } from "../../admin/lines.js";
import { describeCell } from "../../encoding/cell.js";
import type { Table, Transaction } from "../../index.js";
import type { Row } from "./row.js";

export interface ImportCounts {
  rows: number;
  cells: number;
  /** Cells that had another value. */
  replaced: number;
}

const batchCells = 1000;
const batchLength = 4 * 1024 * 1024;

/** Writes the rows in batches, each flushed to the store. Columns that the file does not have stay. */
export async function loadRows(
  tx: Transaction,
  table: Table,
  rows: AsyncIterable<Row>,
  mayOverwrite: boolean,
): Promise<ImportCounts> {
  const counts = { rows: 0, cells: 0, replaced: 0 };
  const isNewTable = (await tx.scan(table, { limit: 1 }).next()).done;
  for await (const batch of batches(rows)) {
    const olds = isNewTable ? [] : await Promise.all(batch.map((cell) => isChanged(tx, table, cell)));
    for (const [index, { line, row, column, value }] of batch.entries()) {
      if (olds[index] && !mayOverwrite)
        throw faultAt(line, `${describeCell({ table: table.name, row, column })} already has another value`);
      try {
        tx.set(table, row, column, value);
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
  readonly line: number;
  readonly row: string;
  readonly column: string;
  readonly value: unknown;
  /** Of its row. */
  readonly isFirst: boolean;
}

/** A very wide row spans batches. */
async function* batches(rows: AsyncIterable<Row>): AsyncGenerator<LoadedCell[]> {
  const batch: LoadedCell[] = [];
  let heldLength = 0;
  for await (const { line, key, columns, length } of rows) {
    heldLength += length;
    for (const [index, [column, value]] of columns.entries()) {
      batch.push({ line, row: key, column, value, isFirst: index === 0 });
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
