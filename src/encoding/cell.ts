import { printable } from "../base/printable.js";
import type { CellName } from "../protocol/head.js";
import type { Key } from "../store/contract.js";
import { keyId } from "../store/key-range.js";
import { seedOf } from "./record.js";

/** Ends the table's name in a record's row. Table names hold no control characters. */
export const tableEnd = "\x1f";
/** Starts the names of the library's own tables. */
export const systemMark = "\x1e";
/** The most that any record's key adds to the bytes of its cell's table, row and column. */
export const keyOverheadBytes = 64;

/** The first letter of a record's row. Each kind has its own key space, so a table scan reads heads only. */
export const space = {
  data: "d",
  reminders: "e",
  graves: "g",
  heads: "h",
  meta: "m",
  notifications: "n",
  history: "y",
} as const;

/** A cell, with what is derived from its name made only when needed. */
export class Cell implements CellName {
  #headRow: string | undefined;
  #id: string | undefined;
  #seed: number | undefined;

  constructor(
    readonly table: string,
    readonly row: string,
    readonly column: string,
    headRow?: string,
  ) {
    this.#headRow = headRow;
  }

  get headRow(): string {
    this.#headRow ??= headRow(this.table, this.row);
    return this.#headRow;
  }

  /** Of its head. */
  get key(): Key {
    return { row: this.headRow, column: this.column };
  }

  is(other: CellName | undefined): boolean {
    return this.row === other?.row && this.column === other.column && this.table === other.table;
  }

  /** Unique to the cell, and ordered by `<` as cells are. */
  get id(): string {
    this.#id ??= keyId(this.key);
    return this.#id;
  }

  /** Starts the checksum of its head. */
  get seed(): number {
    this.#seed ??= seedOf(this.key);
    return this.#seed;
  }
}

export function headRow(table: string, row: string): string {
  return space.heads + table + tableEnd + row;
}

export function cellAt(table: string, row: string, column: string): Cell {
  return new Cell(table, row, column);
}

export function cellNamed({ table, row, column }: CellName): Cell {
  return cellAt(table, row, column);
}

export function nameOf({ table, row, column }: CellName): CellName {
  return { table, row, column };
}

/** The cell that a head, or with the right `column` a history or data record, belongs to. */
export function cellOfKey(key: Key): Cell {
  const split = key.row.indexOf(tableEnd);
  const headRow = key.row.startsWith(space.heads) ? key.row : undefined;
  return new Cell(key.row.slice(1, split), key.row.slice(split + 1), key.column, headRow);
}

/** For messages. */
export function describeCell({ table, row, column }: CellName): string {
  return `cell (${[table, row, column].map(quote).join(", ")})`;
}

/** Short, and with nothing in it that a terminal would act on. */
export function quote(text: string): string {
  return printable(JSON.stringify(text.length > 80 ? `${text.slice(0, 80)}…` : text));
}
