import type { Runtime } from "../base/runtime.js";

/** Longer than a round trip on a slow link, and than the backoff between two tries of a call. */
const minPauseMs = 1000;

/** Adds up the long stretches in which a store was asked and gave no answer. */
export class Pauses {
  totalMs = 0;
  private owedSinceMs: number | undefined;
  /** While no request is under way. A pause goes on over a failure only if another try soon follows. */
  private idleSinceMs: number | undefined;

  constructor(private readonly runtime: Runtime) {}

  asked(): void {
    const nowMs = this.runtime.elapsedMs();
    if (this.owedSinceMs === undefined || nowMs - (this.idleSinceMs ?? nowMs) >= minPauseMs) this.owedSinceMs = nowMs;
    this.idleSinceMs = undefined;
  }

  /** A request has ended either way, and this many are still under way. */
  ended(underWay: number): void {
    if (underWay === 0) this.idleSinceMs = this.runtime.elapsedMs();
  }

  answered(): void {
    const nowMs = this.runtime.elapsedMs();
    const silentMs = nowMs - (this.owedSinceMs ?? nowMs);
    if (silentMs >= minPauseMs) this.totalMs += silentMs;
    this.owedSinceMs = this.idleSinceMs === undefined ? nowMs : undefined;
  }
}
