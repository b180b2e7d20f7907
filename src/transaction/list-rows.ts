import { headRow } from "../encoding/cell.js";
import { type Listed, PageReads } from "./page-reads.js";
import type { Query } from "./query.js";
import { tableRange } from "./range.js";
import { columnsOf, type Found, type ScanSource, scanCells } from "./scan.js";
import type { Table } from "./table.js";

/** A guess at the width of a row. Each further scan reads twice as much. */
const cellsPerRow = 6;

/** A page of a table, in the order of its rows. */
export async function listRows(source: ScanSource, table: Table<object>, query: Query): Promise<Listed> {
  const { session, buffer } = source;
  const { start, end, reverse, limit } = query;
  const range = tableRange(table, { start, end, reverse }, session.client.maxKeyBytes);
  const view = new PageReads(source.view);
  const rows = new Map<string, Found[]>();
  let last: string | undefined;
  for await (const found of scanCells({ session, view, buffer }, range, true, (it) => it, cellsPerRow * limit + 1)) {
    const { row } = found.cell;
    if (!rows.has(row) && rows.size === limit) {
      last = [...rows.keys()].at(-1) as string;
      view.endAt(headRow(table.name, last), reverse);
      break;
    }
    if (!rows.get(row)?.push(found)) rows.set(row, [found]);
  }
  return {
    rows: Array.from(rows, ([row, cells]) => ({ row, value: columnsOf(reverse ? cells.reverse() : cells) })),
    last,
  };
}
