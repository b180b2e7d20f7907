import { PercolatorError } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";

/** What a conflict was about. `holderTs` names the transaction whose lock was in the way, if it was a lock. */
export interface Dispute {
  readonly cell: Cell;
  readonly holderTs: Timestamp | undefined;
}

const disputes = new WeakMap<object, Dispute>();

/** `what` continues the sentence "The cell …". */
export function conflict(cell: Cell, what: string, holderTs?: Timestamp): PercolatorError {
  const message = `The ${describeCell(cell)} ${what}. Nothing was written; start again.`;
  const error = new PercolatorError("CONFLICT", message);
  disputes.set(error, { cell, holderTs });
  return error;
}

/** Notes that the error came of waiting for this lock. */
export function waitedFor(error: PercolatorError, cell: Cell, holderTs: Timestamp): PercolatorError {
  disputes.set(error, { cell, holderTs });
  return error;
}

export function lostLock(cell: Cell): PercolatorError {
  return conflict(cell, "was unlocked by another client, which took this transaction for dead");
}

export function disputeOf(error: PercolatorError): Dispute | undefined {
  return disputes.get(error);
}

export function overwritten(cell: Cell): PercolatorError {
  return conflict(cell, "was written by another transaction after this one began");
}
