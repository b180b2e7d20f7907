import { shownDeadline } from "../../admin/deadline.js";
import { type CellCursor, contentOf, inspectCells, type StoredCell } from "../../admin/inspect.js";
import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { cellAt } from "../../encoding/cell.js";
import { readHead } from "../../io/heads.js";
import type { CellView, Listing } from "../wire.js";
import { committedState } from "./locks.js";
import { shown } from "./shown.js";

export const pageItems = 50;
/** A request gives up after this many pages of deleted cells, and the page asks on if it still cares. */
const maxReads = 40;
const readCells = 250;

export interface CellQuery {
  readonly table: string;
  readonly prefix: string | undefined;
  /** Only this row. */
  readonly row: string | undefined;
  readonly withDeleted: boolean;
  readonly after: CellCursor | undefined;
}

export async function cellPage(db: Database, query: CellQuery): Promise<Listing<CellView>> {
  const { table, row, withDeleted } = query;
  const found: StoredCell[] = [];
  let { after } = query;
  for (let reads = 0; reads === 0 || (after && reads < maxReads && found.length <= pageItems); reads++) {
    const { cells, next } = await inspectCells(db, table, { prefix: row ?? query.prefix, after, limit: readCells });
    const wanted = cells.filter((cell) => row === undefined || cell.row === row);
    found.push(...wanted.filter(({ content, lock }) => withDeleted || lock || content.kind !== "none"));
    // A row comes before all others that start with its name.
    after = row === undefined || next?.row === row ? next : undefined;
  }
  if (found.length > pageItems) after = found[pageItems - 1];
  const items = await Promise.all(found.slice(0, pageItems).map((cell) => cellView(db, table, cell)));
  return { items, next: after && { afterRow: after.row, afterColumn: after.column } };
}

async function cellView(db: Database, table: string, cell: StoredCell): Promise<CellView> {
  const { row, column, commitTs, content, deadlineMs } = cell;
  if (!cell.lock) {
    const state = content.kind === "damaged" ? "damaged" : undefined;
    return { row, column, commitTs, deadlineMs, value: summary(content), state };
  }
  const session = sessionOf(db);
  const { newest, state } = await committedState(session, await readHead(session, cellAt(table, row, column)));
  const value = summary(contentOf(newest?.change));
  return { row, column, commitTs: newest?.commitTs, ...shownDeadline(newest?.change), value, state };
}

function summary(content: StoredCell["content"]): string {
  switch (content.kind) {
    case "value":
      return shown(content.value, 200).value;
    case "long":
      return `(${content.bytes.toLocaleString("en")} bytes)`;
    case "damaged":
      return "";
    case "none":
      return "(no value)";
  }
}
