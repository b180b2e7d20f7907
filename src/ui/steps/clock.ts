import { setImmediate as nextTurn } from "node:timers/promises";
import { ignore } from "../../base/errors.js";
import type { Runtime } from "../../base/runtime.js";

/** A longer timer is a timeout, not a pause between two looks. */
const maxPauseMs = 100;

/** Time that moves only when told to. Pauses end at once; timeouts, heartbeats and collection never come. */
export class StoppedClock implements Runtime {
  nowMs = 0;
  /** How often a client has paused before looking again. */
  pauses = 0;
  private due = 0;

  wallMs(): number {
    return this.nowMs;
  }

  elapsedMs(): number {
    return this.nowMs;
  }

  random(): number {
    return Math.random();
  }

  timer(delayMs: number, kind: "foreground" | "background", callback: () => void): () => void {
    let due = callback;
    if (kind === "foreground" && delayMs <= maxPauseMs) {
      this.pauses++;
      this.defer(() => due());
    }
    return () => {
      due = ignore;
    };
  }

  afterPromises(callback: () => void): void {
    this.defer(callback);
  }

  defer(callback: () => void): void {
    this.due++;
    setImmediate(() => {
      this.due--;
      callback();
    });
  }

  /** Resolves once every client has ended or waits for its next step. */
  async settle(): Promise<void> {
    do await nextTurn();
    while (this.due > 0);
  }
}
