import { PercolatorError } from "../base/errors.js";
import { describeCell, quote } from "../encoding/cell.js";
import { onAbort, untilAborted } from "../io/abort.js";
import type { CellName } from "../protocol/head.js";
import type { Attempt } from "../transaction/attempt.js";
import { Transaction } from "../transaction/transaction.js";
import type { Job } from "./job.js";
import type { CellChange } from "./observer.js";

type Change = CellChange<Record<string, unknown>>;

/** Unlike the library's other timeouts, this one counts against the handler. */
export class HandlerTimeout extends PercolatorError {
  constructor({ registration, timeoutMs }: Job, cell: CellName) {
    const fault = `The handler of observer ${quote(registration.name)} took over ${timeoutMs} ms for ${describeCell(cell)}`;
    super("TIMEOUT", `${fault}. Make it quicker, or raise the observer's timeoutMs.`);
  }
}

/** Calls the handler, and gives up on it at the observer's timeout. */
export async function callHandler(
  attempt: Attempt,
  job: Job,
  cell: CellName,
  values: Pick<Change, "value" | "previous">,
): Promise<void> {
  const { timeoutMs, settings } = job;
  const abort = new AbortController();
  // Not enumerable, so that a change can be stored or compared as plain data.
  const change = Object.defineProperty({ row: cell.row, column: cell.column, ...values }, "signal", {
    get: () => abort.signal,
  }) as Change;
  const stopWatching = onAbort(settings.signal, () => abort.abort(settings.signal.reason));
  const cancelTimer =
    timeoutMs &&
    attempt.session.runtime.timer(timeoutMs, "background", () => abort.abort(new HandlerTimeout(job, cell)));
  try {
    const result = job.handler(new Transaction(attempt), change);
    await (cancelTimer ? untilAborted(Promise.resolve(result), abort.signal) : result);
  } catch (error) {
    throw abort.signal.reason instanceof HandlerTimeout ? abort.signal.reason : error;
  } finally {
    stopWatching();
    if (cancelTimer) cancelTimer();
  }
}
