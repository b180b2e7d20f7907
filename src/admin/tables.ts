import type { Database } from "../api/database.js";
import { prefixEnd } from "../base/text-order.js";
import { cellOfKey, headRow, space } from "../encoding/cell.js";
import { observerOfAckTable, scanRows } from "../encoding/keys.js";
import { readHeads, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { type Head, isPut, writeAt } from "../protocol/head.js";
import type { View, ViewPage } from "../read/view.js";
import type { Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { sessionOf } from "./session.js";

/** The tables in which some cell has a value, or a lock that would give it one, in order. It writes nothing. */
export async function listTables(db: Database): Promise<string[]> {
  const session = sessionOf(db);
  const tables: string[] = [];
  for await (const table of storedTables(session)) if (await isInUse(session, table)) tables.push(table);
  return tables;
}

/** Every table of the user's that has a head, at one call for each. */
export async function* storedTables(session: Session): AsyncGenerator<string> {
  for (let scan = scanRows(space.heads, 1, true); ; ) {
    const [first] = (await session.call(scan)).records;
    if (!first) return;
    const { table } = cellOfKey(first);
    if (observerOfAckTable(table) === undefined) yield table;
    scan = { ...scan, start: { row: prefixEnd(headRow(table, "")) as string, column: "" } };
  }
}

/** The heads whose keys start with `prefix`, as they are stored. */
export async function* headPages(session: Session, prefix: string): AsyncGenerator<StoredHead[]> {
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { heads, edge } = await readHeads(session, scan);
    yield heads;
    scan = edge && scanAfter(scan, edge);
  }
}

/** The cells whose keys start with `prefix`, as a snapshot sees them. */
export async function* viewPages(session: Session, view: View, prefix: string): AsyncGenerator<ViewPage["cells"]> {
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { cells, edge } = await view.page(scan, true);
    yield cells;
    scan = edge && scanAfter(scan, edge);
  }
}

async function isInUse(session: Session, table: string): Promise<boolean> {
  for await (const heads of headPages(session, headRow(table, ""))) {
    if (heads.some(({ head }) => mayHoldValue(head))) return true;
  }
  return false;
}

export function mayHoldValue({ lock, writes }: Head): boolean {
  return [lock, writeAt(writes, Infinity)].some((each) => each && isPut(each.change));
}
