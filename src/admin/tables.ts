import type { Database } from "../api/database.js";
import { hasCode, messageOf } from "../base/errors.js";
import { type Cell, cellOfKey, headRow } from "../encoding/cell.js";
import { decodeHead } from "../encoding/head-record.js";
import { indexOfTable } from "../encoding/index-cells.js";
import { observerOfAckTable, scanRows } from "../encoding/keys.js";
import { spansStores } from "../encoding/placement.js";
import { currentControl } from "../io/control.js";
import { acceptHead, readHeads, type StoredHead, tablesWithHeads } from "../io/heads.js";
import { requireEveryPlace, requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { type Head, isPut, writeAt } from "../protocol/head.js";
import type { Reader, Version, VersionPage } from "../read/reader.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { keyRange, scanAfter } from "../store/key-range.js";
import { sessionOf } from "./session.js";

/** The tables in which some cell has a value, or a lock that would give it one, in order. It writes nothing. */
export async function listTables(db: Database): Promise<string[]> {
  const session = sessionOf(db);
  const tables: string[] = [];
  for await (const table of storedTables(session)) if (await isInUse(session, table)) tables.push(table);
  requireEveryPlace(session, await currentControl(session));
  return tables;
}

/** Every table of the user's that has a head, or a grave, at one call for each. */
export async function* storedTables(session: Session, where: "heads" | "graves" = "heads"): AsyncGenerator<string> {
  for await (const table of tablesWithHeads(session, "", where))
    if (observerOfAckTable(table) === undefined && indexOfTable(table) === undefined) yield table;
}

export interface DamagedHead {
  readonly cell: Cell;
  readonly damage: string;
}

/** As `readHeads`, but a damaged head does not hide its neighbours. */
export async function surveyHeads(
  session: Session,
  scan: Scan | ScanRow,
): Promise<{ heads: (StoredHead | DamagedHead)[]; edge: Key | undefined }> {
  const { records, more } = await session.call(scan);
  const control = await currentControl(session);
  if (scan.kind === "scan" && spansStores(scan)) requireEveryPlace(session, control);
  else requirePlace(session, control, cellOfKey(keyRange(scan).start));
  const heads: (StoredHead | DamagedHead)[] = [];
  for (const record of records) {
    const cell = cellOfKey(record);
    heads.push(damageOf(cell, record.value) ?? (await acceptHead(session, cell, record)));
  }
  return { heads, edge: more ? heads.at(-1)?.cell.key : undefined };
}

/** As `headPages`, one by one and with the damaged ones. */
export async function* surveyAll(session: Session, prefix: string): AsyncGenerator<StoredHead | DamagedHead> {
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { heads, edge } = await surveyHeads(session, scan);
    yield* heads;
    scan = edge && scanAfter(scan, edge);
  }
}

function damageOf(cell: Cell, record: Uint8Array): DamagedHead | undefined {
  try {
    decodeHead(record, cell);
    return undefined;
  } catch (error) {
    if (hasCode(error, "CORRUPT")) return { cell, damage: messageOf(error) };
    throw error;
  }
}

/** The versions that a reader sees of the cells whose keys start with `prefix`, deletes included. */
export async function* versionPages(reader: Reader, prefix: string): AsyncGenerator<Version[]> {
  const { session } = reader;
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { versions, edge }: VersionPage = await reader.versions(scan, await readHeads(session, scan));
    yield versions;
    scan = edge && scanAfter(scan, edge);
  }
}

async function isInUse(session: Session, table: string): Promise<boolean> {
  for await (const found of surveyAll(session, headRow(table, ""))) {
    if ("damage" in found || mayHoldValue(found.head)) return true;
  }
  return false;
}

export function mayHoldValue({ lock, writes }: Head): boolean {
  return [lock, writeAt(writes, Infinity)].some((each) => each && isPut(each.change));
}
