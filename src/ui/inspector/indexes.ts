import { listIndexes } from "../../admin/indexes.js";
import { contentOf } from "../../admin/inspect.js";
import { sessionOf } from "../../admin/session.js";
import { type DamagedHead, surveyHeads } from "../../admin/tables.js";
import type { Database } from "../../api/database.js";
import { invalid } from "../../base/errors.js";
import { cellAt, headRow } from "../../encoding/cell.js";
import { describeIndex, entryTable, type StoredIndex } from "../../encoding/index-cells.js";
import { scanRows } from "../../encoding/keys.js";
import { leadingParts, parseKey } from "../../encoding/ordered-key.js";
import { homeStore, storeOfTable } from "../../encoding/placement.js";
import { readControl } from "../../io/control.js";
import type { StoredHead } from "../../io/heads.js";
import type { Session } from "../../io/session.js";
import { scanAfter } from "../../store/key-range.js";
import type { EntryView, Listing, TableDetail } from "../wire.js";
import { pageItems } from "./cells.js";
import { committedState } from "./locks.js";
import { shown } from "./shown.js";

export async function tableDetail(db: Database, table: string): Promise<TableDetail> {
  const { placements } = await readControl(sessionOf(db));
  const store = storeOfTable(placements, table);
  return {
    items: await listIndexes(db, table),
    next: undefined,
    store: placements.length === 0 ? undefined : { identity: store, isHome: store === homeStore },
  };
}

/** The entries as they are stored. `db.list` would resolve locks and delete overdue cells. */
export async function entryPage(
  db: Database,
  wanted: Pick<StoredIndex, "table" | "name">,
  afterRow: string | undefined,
): Promise<Listing<EntryView>> {
  const session = sessionOf(db);
  const { indexes } = await readControl(session);
  const index = indexes.find(({ table, name }) => table === wanted.table && name === wanted.name);
  if (index?.state !== "ready") throw invalid(`There is no built ${describeIndex(wanted)}. Press Refresh.`);
  const whole = scanRows(headRow(entryTable(index), ""), pageItems);
  const scan = afterRow === undefined ? whole : scanAfter(whole, cellAt(entryTable(index), afterRow, "").key);
  const { heads, edge } = await surveyHeads(session, scan);
  const entries = await Promise.all(heads.map((found) => entryView(session, index, found)));
  const last = edge && heads.at(-1);
  return {
    items: entries.filter(({ row, state }) => row !== undefined || state),
    next: last && { afterRow: last.cell.row },
  };
}

async function entryView(session: Session, index: StoredIndex, found: StoredHead | DamagedHead): Promise<EntryView> {
  const parts = parseKey(leadingParts(found.cell.row, index.columns.length) ?? "");
  const key = parts.map((part) => shown(part, 200).value).join(", ");
  if ("damage" in found) return { key, row: undefined, state: "damaged" };
  const { newest, state } = await committedState(session, found);
  const content = contentOf(newest?.change);
  return { key, row: content.kind === "value" ? String(content.value) : undefined, state };
}
