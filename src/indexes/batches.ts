import type { Session } from "../io/session.js";
import { runTransaction } from "../schedule/retry.js";
import type { Attempt } from "../transaction/attempt.js";
import { defaultSettings, type TransactionSettings } from "../transaction/options.js";

/** Work of any size, which is done in many small transactions. */
export interface Job {
  readonly session: Session;
  readonly signal?: AbortSignal | undefined;
}

export function inBatch<T>(
  { session, signal }: Job,
  isolation: TransactionSettings["isolation"],
  body: (attempt: Attempt) => T | Promise<T>,
): Promise<T> {
  return runTransaction(session.client, { ...defaultSettings, timeoutMs: session.timeoutMs, signal, isolation }, body);
}
