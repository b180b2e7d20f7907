import { messageOf, PercolatorError, WriteRefused } from "../../base/errors.js";
import type { Operation } from "../contract.js";
import { stateOf } from "./pool.js";
import { isChange } from "./program.js";

const cures: Record<string, string> = {
  "25006": "is read-only, as a managed server is when full. Give it more disk, or unset default_transaction_read_only",
  "53100": "has a full disk. Give it more, or free some",
};

/** The answers to a batch whose writes the server would not make. Any other failure is thrown. */
export function refusedAnswers(operations: readonly Operation[], cause: unknown): Error[] {
  const cure = cures[String(stateOf(cause))];
  if (!cure) throw cause;
  const message = `The PostgreSQL server ${cure}: ${messageOf(cause)}`;
  // Writes that follow one another share a transaction. One that was committed earlier in the batch stays.
  const isOneTransaction = operations.slice(0, operations.findLastIndex(isChange)).every(isChange);
  const failedInWrite = /(INSERT INTO|UPDATE|DELETE FROM) percolator_/.test((cause as { where?: string }).where ?? "");
  if (!isOneTransaction || !failedInWrite) throw new PercolatorError("STORE_UNAVAILABLE", message, { cause });
  const refusal = new WriteRefused(message, { cause });
  return operations.map(() => refusal);
}
