import { PercolatorError } from "../base/errors.js";
import { Deferred } from "../base/listener.js";
import type { Session } from "../io/session.js";

/** The savepoints of one parent. They run one at a time in the order of their calls, so none builds on what another undoes. */
export class Siblings {
  private isTaken = false;
  private readonly waiting = new Set<Deferred<void>>();
  private cancelTimer: (() => void) | undefined;

  constructor(private readonly session: Session) {}

  /** Gives nothing if the turn is free. */
  take(): Promise<void> | undefined {
    if (!this.isTaken) {
      this.isTaken = true;
      return undefined;
    }
    const turn = new Deferred<void>();
    if (this.waiting.add(turn).size === 1) this.watch();
    return this.session.guard(turn.promise).catch((error) => {
      this.waiting.delete(turn);
      if (this.waiting.size === 0) this.cancelTimer?.();
      throw error;
    });
  }

  pass(): void {
    this.cancelTimer?.();
    const [next] = this.waiting;
    this.isTaken = next !== undefined;
    if (!next) return;
    this.waiting.delete(next);
    next.resolve();
    if (this.waiting.size > 0) this.watch();
  }

  /** The timeout is for one turn, however long the queue is. */
  private watch(): void {
    const { runtime, timeoutMs } = this.session;
    this.cancelTimer = runtime.timer(timeoutMs, "foreground", () => {
      const fault = `A savepoint waited ${Math.round(timeoutMs)} ms for an earlier one to end. Sibling savepoints take turns`;
      const cure = "so one must not wait for a later one: call that inside it. If it is only slow, raise timeoutMs";
      this.session.doom(new PercolatorError("TIMEOUT", `${fault}, ${cure}.`));
    });
  }
}
