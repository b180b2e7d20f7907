import { denied, reachTimeoutMs } from "../remote/store.js";
import { scan } from "./reads.js";
import { isException, type Table } from "./table.js";
import { write } from "./writes.js";

/**
 * Tries the requests that `open` does not make, or a missing right would show only at some later commit, or in the
 * background. No record has this revision, so nothing changes. Failures of other kinds say nothing about rights.
 */
export async function checkRights(table: Table, namespace: string): Promise<void> {
  const batch = { namespace, signal: AbortSignal.timeout(reachTimeoutMs) };
  const never = { row: "", column: "", expected: "never" };
  const tries = await Promise.allSettled([
    write(table, { kind: "swap", ...never, value: new Uint8Array() }, batch),
    write(table, { kind: "remove", ...never }, batch),
    scan(
      table,
      { kind: "scanRow", row: "", start: "", end: undefined, reverse: false, limit: 1, keysOnly: true },
      batch,
    ),
  ]);
  for (const tried of tries) {
    if (tried.status === "rejected" && isException(tried.reason, "AccessDenied"))
      throw denied("DynamoDB", tried.reason);
  }
}
