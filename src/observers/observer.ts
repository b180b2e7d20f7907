import { invalid } from "../base/errors.js";
import { atLeast, checkOptions, oneOf, type TransactionOptions, wholeAtLeast } from "../transaction/options.js";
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
    /** Aborts when the run is given up: at the observer's `timeoutMs`, its removal, or the end of its worker. */
    readonly signal: AbortSignal;
  };
}[Watched];

/** It may run more than once for a change, but only one run commits. */
export type Handler<Change> = (tx: Transaction, change: Change) => unknown;

/** A worker gives the defaults for its observers. */
export interface RunOptions {
  /** Handlers of one observer that are under way at once in one worker. Default 32. */
  concurrency?: number | undefined;
  /**
   * How often a handler may throw for one change before that is set aside. By default 8 times, over about five seconds,
   * not counting failures while the observer backs off as a whole.
   */
  maxAttempts?: number | undefined;
  /** Of the handlers' transactions. By default, that of the database. */
  isolation?: TransactionOptions["isolation"];
  /** A handler that takes longer has failed, and its signal aborts. By default there is no limit. */
  timeoutMs?: number | undefined;
}

export interface ObserverOptions extends RunOptions {
  /** Default 1. A higher one clears the `outputs` and processes every cell afresh. A lower one is refused. */
  version?: number | undefined;
  /** The tables that hold nothing but what this observer derives. */
  outputs?: readonly Table<object>[] | undefined;
}

export interface Observer extends Readonly<RunOptions> {
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  readonly handler: Handler<CellChange<Record<string, unknown>>>;
  readonly version?: number | undefined;
  readonly outputs?: readonly string[] | undefined;
}

/** Defines code that runs in a transaction of its own when a cell of the column changes. The name is its identity. */
export function observer<Columns extends object, Column extends ColumnOf<Columns> = ColumnOf<Columns>>(
  name: string,
  table: Table<Columns>,
  column: Column | typeof everyColumn,
  handler: Handler<CellChange<Columns, Column>>,
  options: ObserverOptions = {},
): Observer {
  if (typeof handler !== "function") throw invalid(`The handler of observer "${name}" must be a function.`);
  checkRunOptions(options, ["version", "outputs"]);
  const { version, outputs } = options;
  if (version !== undefined && !Number.isSafeInteger(wholeAtLeast("version", version, 1)))
    throw invalid(`version must be at most ${Number.MAX_SAFE_INTEGER}, not ${version}.`);
  if (outputs !== undefined && !Array.isArray(outputs)) throw invalid("outputs must be an array of tables.");
  const outputNames = outputs?.map(tableName);
  if (outputNames?.includes(tableName(table)))
    throw invalid(
      `Observer "${name}" watches one of its outputs, which a new version would erase. Leave that one out.`,
    );
  return Object.freeze({
    ...options,
    outputs: outputNames,
    name: checkName("observer", name),
    table: tableName(table),
    column: column === everyColumn ? null : checkText("column", column),
    handler: handler as Observer["handler"],
  });
}

export function checkRunOptions(options: RunOptions, others: readonly string[] = []): void {
  checkOptions(options, ["concurrency", "maxAttempts", "isolation", "timeoutMs", ...others]);
  wholeAtLeast("concurrency", options.concurrency ?? 1, 1);
  wholeAtLeast("maxAttempts", options.maxAttempts ?? 1, 1);
  atLeast("timeoutMs", options.timeoutMs ?? 1, 1);
  oneOf("isolation", options.isolation ?? "snapshot", ["snapshot", "serializable"]);
}
