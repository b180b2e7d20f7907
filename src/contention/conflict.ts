import { PercolatorError } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";

const contended = new WeakMap<object, Cell>();

/** `what` continues the sentence "The cell …". */
export function conflict(cell: Cell, what: string): PercolatorError {
  const message = `The ${describeCell(cell)} ${what}. Nothing was written; start again.`;
  const error = new PercolatorError("CONFLICT", message);
  contended.set(error, cell);
  return error;
}

export function lostLock(cell: Cell): PercolatorError {
  return conflict(cell, "was unlocked by another client, which took this transaction for dead");
}

/** The cell that a conflict was about. */
export function contendedCell(error: PercolatorError): Cell | undefined {
  return contended.get(error);
}

export function overwritten(cell: Cell): PercolatorError {
  return conflict(cell, "was written by another transaction after this one began");
}

/** Most first runs on a hot cell end so. Nobody sees the error, and its stack would cost more than the run did. */
export function deferred(cell: Cell): PercolatorError {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  const error = conflict(cell, "is being written by another transaction of this client");
  Error.stackTraceLimit = stackTraceLimit;
  return error;
}
