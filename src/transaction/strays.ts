// Work that a transaction's function has begun and not awaited. A part of it must never commit without the rest.
import { messageOf, PercolatorError } from "../base/errors.js";
import type { Session } from "../io/session.js";

/** Once it has written, it may go on for this long, so that it ends well: an error in it would end the process. */
const graceMs = 1000;

/** What such work has done in one run. */
export class Strays {
  private fault: PercolatorError | undefined;
  private stopWatching: (() => void) | undefined;
  private cancelGrace: (() => void) | undefined;

  constructor(private readonly session: Session) {}

  wrote(what: () => string): void {
    if (this.fault) return;
    this.fault = missingAwait(`A write to ${what()} came after its transaction's function had returned`);
    this.cancelGrace = this.session.runtime.timer(graceMs, "background", () => this.failIfWritten());
  }

  failIfWritten(): void {
    if (this.fault) this.session.doom(this.fault);
  }

  /** It may throw instead of writing. Node does not say whose rejection is unhandled, so any dooms the run from now on. */
  watch(): void {
    this.stopWatching ??= this.session.runtime.onUnhandled?.((cause) => {
      const fault = "A transaction's function had returned with calls under way, and a rejection then went unhandled";
      this.session.doom(this.fault ?? missingAwait(`${fault} (${messageOf(cause)})`, cause));
    });
  }

  end(): void {
    this.stopWatching?.();
    this.cancelGrace?.();
  }
}

function missingAwait(fault: string, cause?: unknown): PercolatorError {
  const message = `${fault}, so nothing was committed. An await is missing, as with forEach and an async function.`;
  return new PercolatorError("INVALID_ARGUMENT", message, { cause });
}
