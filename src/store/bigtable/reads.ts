import type { Answers, Get, Page, Scan, ScanRow } from "../contract.js";
import { keyRange } from "../key-range.js";
import { maxPageBytes } from "../remote/batch.js";
import { columns, counterKeyOf, keyOf, revisionOnly, rowKeyOf } from "./layout.js";
import { recheckPin } from "./pin.js";
import { type Query, type Row, readRows } from "./rows.js";
import type { Table } from "./table.js";

/** A hundred of the longest keys stay within the 512 KiB of one read request. */
export const maxGets = 100;

export async function get(table: Table, namespace: string, gets: Get[]): Promise<Answers["get"][]> {
  const rowKeys = gets.map((key) => rowKeyOf(namespace, key));
  const records = new Map<string, Answers["get"]>();
  for await (const { rowKey, revision, value } of readRows(table, { rows: { rowKeys } })) {
    records.set(rowKey.toString("latin1"), { revision, value });
  }
  return rowKeys.map((rowKey) => records.get(rowKey.toString("latin1")));
}

export async function count(table: Table, namespace: string): Promise<number> {
  await recheckPin(table, namespace);
  const query: Query = { rows: { rowKeys: [counterKeyOf(namespace)] }, filter: { cellsPerColumnLimitFilter: 1 } };
  const [row] = (await firstRows(readRows(table, query))).rows;
  return row ? Number(row.cell(columns.counter).readBigInt64BE()) : 0;
}

export async function scan(table: Table, namespace: string, scan: Scan | ScanRow): Promise<Page> {
  const { start, end } = keyRange(scan);
  const range = { startKeyClosed: rowKeyOf(namespace, start), endKeyOpen: rowKeyOf(namespace, end) };
  // The service refuses an empty range.
  if (range.startKeyClosed.compare(range.endKeyOpen) >= 0) return { records: [], more: false };
  const query: Query = { rows: { rowRanges: [range] }, filter: scan.keysOnly ? revisionOnly : null };

  let page = await firstRows(readRows(table, { ...query, reversed: scan.reverse, rowsLimit: scan.limit + 1 }));
  const [first, second] = page.rows;
  // Older emulators ignore `reversed`.
  if (scan.reverse && first && second && first.rowKey.compare(second.rowKey) < 0) {
    page = await lastRows(readRows(table, query), scan.limit);
  }
  const rows = page.rows.slice(0, scan.limit);
  return {
    records: rows.map(({ rowKey, revision, value }) => ({ ...keyOf(namespace, rowKey), revision, value })),
    more: page.cut || rows.length < page.rows.length,
  };
}

interface Rows {
  readonly rows: Row[];
  /** Whether rows were left out. */
  readonly cut: boolean;
}

async function firstRows(stream: AsyncIterable<Row>): Promise<Rows> {
  const rows: Row[] = [];
  let bytes = 0;
  for await (const row of stream) {
    if (bytes > maxPageBytes) return { rows, cut: true };
    rows.push(row);
    bytes += row.value.length;
  }
  return { rows, cut: false };
}

/** The last rows of a forward read, last first. */
async function lastRows(stream: AsyncIterable<Row>, limit: number): Promise<Rows> {
  const rows: Row[] = [];
  let bytes = 0;
  let cut = false;
  for await (const row of stream) {
    rows.unshift(row);
    bytes += row.value.length;
    while (rows.length > limit || bytes > maxPageBytes) {
      bytes -= (rows.pop() as Row).value.length;
      cut = true;
    }
  }
  return { rows, cut };
}
