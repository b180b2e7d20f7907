// Work that a transaction's function has begun and not awaited. A part of it must never commit without the rest.
import { messageOf, PercolatorError } from "../base/errors.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Calls } from "./calls.js";

/** Resolves once no call is under way, and none has followed after a `pause`. */
export async function awaitStrays(session: Session, calls: Calls, pause: () => Promise<void>): Promise<void> {
  const wait = new Wait(session);
  for (let ending = calls.none(); ending; ending = calls.none()) {
    wait.lostRace(() => "calls that the transaction's function did not await");
    await ending;
    await pause();
  }
}

export function strayWrite(what: string): PercolatorError {
  return missingAwait(`A write to ${what} came after its transaction's function had returned`);
}

/** Node does not say whose rejection it is. To commit would risk half of the work, and to fail loses nothing. */
export function strayRejection(cause: unknown): PercolatorError {
  const fault = "A transaction's function had returned with calls under way, and a rejection then went unhandled";
  return missingAwait(`${fault} (${messageOf(cause)})`, cause);
}

function missingAwait(fault: string, cause?: unknown): PercolatorError {
  const message = `${fault}, so nothing was committed. An await is missing, as with forEach and an async function.`;
  return new PercolatorError("INVALID_ARGUMENT", message, { cause });
}
