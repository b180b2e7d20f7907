import type { CellName, Timestamp } from "../protocol/head.js";
import { type Cell, cellAt, quote } from "./cell.js";

/** An index, as the catalogue has it. */
export interface StoredIndex {
  /** New for each registration, so that nothing left by a dropped index counts for its namesake. */
  readonly id: string;
  readonly table: string;
  readonly name: string;
  readonly columns: readonly string[];
  readonly unique: boolean;
  /**
   * While it is `registered`, a writer that did not know of it may still commit. Once it is `filling`, none can.
   * The keys of a `computed` one come from the `indexedColumn` recipe's functions, so it is never filled.
   */
  readonly state: "registered" | "filling" | "ready" | "computed";
  /** It is whole in every snapshot from this on. */
  readonly readyTs?: Timestamp | undefined;
  /** Of a computed one. It was in the catalogue before this timestamp was taken. */
  readonly sinceTs?: Timestamp | undefined;
  /** It only keeps the name of a computed one while that one's entries are deleted. The recipe waits for it to go. */
  readonly isDropping?: true | undefined;
  /** The restore that made it and takes it back if it fails. Anyone else's `ensureIndexes` erases this. */
  readonly madeBy?: Timestamp | undefined;
}

/** Starts the names of indexes' tables. It is a control character, so no user's table has it. */
export const indexMark = "\x7f";

export function indexOfTable(table: string): string | undefined {
  return table.startsWith(indexMark) ? table.slice(1).split(".")[0] : undefined;
}

export function entryTable(index: StoredIndex): string {
  return index.state === "computed" ? computedEntryTable(index) : indexMark + index.id;
}

export function computedEntryTable({ table, name }: Pick<StoredIndex, "table" | "name">): string {
  return `${table}.${name}`;
}

/** An entry, whose value is the row. All claims to a unique key write the same cell, and so conflict. */
export function entryCell(index: StoredIndex, key: string, row: string): Cell {
  const tie = index.unique ? "" : row;
  return index.state === "computed" ? cellAt(entryTable(index), key, tie) : cellAt(entryTable(index), key + tie, "");
}

export function keysTable({ id }: StoredIndex): string {
  return `${indexMark}${id}.k`;
}

/** Lists the keys that the row has entries for. Every writer of an indexed column rewrites it. */
export function keysCell(index: StoredIndex, row: string): Cell {
  return cellAt(keysTable(index), row, "");
}

/** Holds the row that a build has come to. */
export function progressCell({ id }: StoredIndex): Cell {
  return cellAt(`${indexMark}${id}.p`, "", "");
}

export function covers({ table, columns }: StoredIndex, cell: CellName): boolean {
  return cell.table === table && columns.includes(cell.column);
}

export function isWholeAt({ readyTs }: StoredIndex, ts: Timestamp): boolean {
  return readyTs !== undefined && readyTs <= ts;
}

/** Whether a transaction with these cells did not know of an index that counts on every writer by now. */
export function missesIndex(indexes: readonly StoredIndex[], cells: readonly CellName[], startTs: Timestamp): boolean {
  const keeps = (index: StoredIndex, { row }: CellName): boolean => cells.some((own) => keysCell(index, row).is(own));
  return indexes
    .filter(({ state, sinceTs = Infinity }) => state === "filling" || state === "ready" || sinceTs < startTs)
    .some((index) => cells.some((cell) => covers(index, cell) && !keeps(index, cell)));
}

export function describeIndex({ table, name }: Pick<StoredIndex, "table" | "name">): string {
  return `index ${quote(name)} of table ${quote(table)}`;
}
