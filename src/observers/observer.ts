import { invalid } from "../base/errors.js";
import { type ColumnOf, checkName, checkText, type Table, tableName } from "../transaction/table.js";
import type { Transaction } from "../transaction/transaction.js";

/** In place of a column: watch them all. */
export const everyColumn: unique symbol = Symbol("everyColumn");

/** What a handler is told. Testing `column` narrows the types of the values. */
export type CellChange<Columns, Watched extends ColumnOf<Columns> = ColumnOf<Columns>> = {
  [Column in Watched]: {
    readonly row: string;
    readonly column: Column;
    /** `undefined` after a delete. */
    readonly value: Columns[Column] | undefined;
    /** The value that this observer last processed for the cell. */
    readonly previous: Columns[Column] | undefined;
  };
}[Watched];

/** It may run more than once for a change, but only one run commits. */
export type Handler<Change> = (tx: Transaction, change: Change) => unknown;

export interface Observer {
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  readonly handler: Handler<CellChange<Record<string, unknown>>>;
}

/** Defines code that runs in a transaction of its own when a cell of the column changes. The name is its identity. */
export function observer<Columns extends object, Column extends ColumnOf<Columns> = ColumnOf<Columns>>(
  name: string,
  table: Table<Columns>,
  column: Column | typeof everyColumn,
  handler: Handler<CellChange<Columns, Column>>,
): Observer {
  if (typeof handler !== "function") throw invalid(`The handler of observer "${name}" must be a function.`);
  return Object.freeze({
    name: checkName("observer", name),
    table: tableName(table),
    column: column === everyColumn ? null : checkText("column", column),
    handler: handler as Observer["handler"],
  });
}
