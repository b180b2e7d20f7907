import { bucketOf } from "../base/hash.js";
import { prefixEnd } from "../base/text-order.js";
import type { CellName, Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { type Cell, cellOfKey, space, systemMark, tableEnd } from "./cell.js";

/** The format version, the safe point and the catalogue's id. Every later format keeps this key. */
export const controlKey: Key = { row: `${space.meta}control`, column: "" };
export const collectorKey: Key = { row: `${space.meta}collector`, column: "" };
/** It has a column for each observer's id, whose revision changes before any of its notifications is removed. */
export const progressRow = `${space.meta}progress`;
/** Written by every commit, while the control record asks for that. */
export const beaconKey: Key = { row: `${space.meta}beacon`, column: "" };
export const reservationKey: Key = { row: `${space.meta}reservation`, column: "" };
/** Written at `open`, to try a store's atomic operation. */
export const probeKey: Key = { row: `${space.meta}probe`, column: "" };
/** On a placed store. */
export const editionKey: Key = { row: `${space.meta}edition`, column: "" };
export const catalogueRow = `${space.meta}catalogue`;
export const clientsRow = `${space.meta}clients`;
export const workersRow = `${space.meta}workers`;

/** One copy of the mark that says whose a placed store is. */
export function markKey(copy: number): Key {
  return { row: `${space.meta}mark${copy}`, column: "" };
}

/** What the home knows of the edition of the placed store with this identity. */
export function editionNoteKey(store: string): Key {
  return { row: `${space.meta}editions`, column: store };
}

/** Every record whose row starts with `prefix`. */
export function scanRows(prefix: string, limit: number, keysOnly = false): Scan {
  const end = { row: prefixEnd(prefix) as string, column: "" };
  return { kind: "scan", start: { row: prefix, column: "" }, end, reverse: false, limit, keysOnly };
}

export function scanWholeRow(row: string, limit: number, keysOnly = false): ScanRow {
  return { kind: "scanRow", row, start: "", end: undefined, reverse: false, limit, keysOnly };
}

/** Graves lie in the order of their heads. */
export function graveKey(cell: Cell): Key {
  return { row: graveRow(cell.headRow), column: cell.column };
}

/** The graves of a range of heads. */
export function scanGraves(scan: Scan | ScanRow): Scan | ScanRow {
  if (scan.kind === "scanRow") return { ...scan, row: graveRow(scan.row) };
  const { start, end } = scan;
  return { ...scan, start: { ...start, row: graveRow(start.row) }, end: { ...end, row: graveRow(end.row) } };
}

/** A bound may lie just past the heads. */
function graveRow(headRow: string): string {
  return headRow.startsWith(space.heads) ? space.graves + headRow.slice(1) : (prefixEnd(space.graves) as string);
}

const tsDigits = 14;

function hex(value: number, digits = tsDigits): string {
  return value.toString(16).padStart(digits, "0");
}

/** A record that belongs to a cell. The column's length comes first, so that the cell's records lie together. */
function partKey(prefix: string, cell: CellName, suffix: string): Key {
  return { row: prefix + cell.row, column: `${cell.column.length}:${cell.column}${suffix}` };
}

function splitPart(key: Key): { column: string; suffix: string } {
  const start = key.column.indexOf(":") + 1;
  const end = start + Number.parseInt(key.column, 10);
  return { column: key.column.slice(start, end), suffix: key.column.slice(end) };
}

/** The cell of a history or data key, and its first timestamp: `until` or startTs. */
export function parsePartKey(key: Key): { cell: Cell; ts: Timestamp; rest: string } {
  const { column, suffix } = splitPart(key);
  const ts = Number.parseInt(suffix.slice(0, tsDigits), 16);
  return { cell: cellOfKey({ row: key.row, column }), ts, rest: suffix.slice(tsDigits) };
}

export function historyKey(cell: CellName, until: Timestamp, from: Timestamp): Key {
  return partKey(space.history + cell.table + tableEnd, cell, hex(until) + hex(from));
}

/** The cell's segments that reach above `ts`, oldest first. */
export function scanHistory(cell: CellName, ts: Timestamp, limit: number): ScanRow {
  const { row, column: start } = historyKey(cell, ts + 1, 0);
  const end = partKey("", cell, "g").column;
  return { kind: "scanRow", row, start, end, reverse: false, limit, keysOnly: false };
}

export function dataKey(cell: CellName, startTs: Timestamp, sequence: number, chunk: number): Key {
  return partKey(space.data + cell.table + tableEnd, cell, `${hex(startTs)}${sequence}.${chunk}`);
}

/** Reminders lie in the order of their times. */
export function reminderKey(cell: CellName, atMs: number): Key {
  return { row: space.reminders + hex(atMs) + cell.table + tableEnd + cell.row, column: cell.column };
}

export function parseReminderKey({ row, column }: Key): Cell {
  return cellOfKey({ row: space.heads + row.slice(1 + tsDigits), column });
}

/** Those that are due at `nowMs`. */
export function scanReminders(nowMs: number, limit: number): Scan {
  const end = { row: space.reminders + hex(Math.floor(nowMs) + 1), column: "" };
  return { ...scanRows(space.reminders, limit, true), end };
}

/** The table of an observer's acks. */
export function ackTable(observerId: string): string {
  return systemMark + observerId;
}

export function observerOfAckTable(table: string): string | undefined {
  return table.startsWith(systemMark) ? table.slice(1) : undefined;
}

/** Starts the rows of an observer's notifications and of its backfill cursor. */
export function observerPrefix(observerId: string): string {
  return space.notifications + observerId + tableEnd;
}

export function observerOfKey(key: Key): string {
  return key.row.slice(1, key.row.indexOf(tableEnd));
}

export function backfillKey(observerId: string): Key {
  return { row: `${observerPrefix(observerId)}~`, column: "" };
}

/** Notifications lie in the order of their row's hash, so that workers can share them out by range. */
const notificationBuckets = 4096;
const bucketDigits = 4;

/** A weak notification names its transaction, so that none overwrites another. */
export function notificationKey(observerId: string, cell: CellName, weakTs?: Timestamp): Key {
  const prefix = observerPrefix(observerId) + hex(bucketOf(cell.row, notificationBuckets), bucketDigits);
  return partKey(prefix, cell, weakTs === undefined ? "" : hex(weakTs));
}

export function scanCellNotifications(observerId: string, cell: CellName, limit: number): ScanRow {
  const { row, column } = notificationKey(observerId, cell);
  return { kind: "scanRow", row, start: column, end: `${column}g`, reverse: false, limit, keysOnly: false };
}

export function parseNotificationKey(key: Key): { row: string; column: string; isWeak: boolean } {
  const { column, suffix } = splitPart(key);
  return { row: key.row.slice(key.row.indexOf(tableEnd) + 1 + bucketDigits), column, isWeak: suffix !== "" };
}

/** One of `count` equal parts. */
export interface Share {
  readonly index: number;
  readonly count: number;
}

export function scanNotifications(observerId: string, limit: number, share: Share = { index: 0, count: 1 }): Scan {
  const edge = (index: number): Key => ({
    row: observerPrefix(observerId) + hex(Math.floor((index * notificationBuckets) / share.count), bucketDigits),
    column: "",
  });
  return { kind: "scan", start: edge(share.index), end: edge(share.index + 1), reverse: false, limit, keysOnly: false };
}
