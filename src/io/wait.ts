import { hasCode, PercolatorError } from "../base/errors.js";
import { backoffMs, type Runtime } from "../base/runtime.js";
import type { Telemetry } from "./telemetry.js";

/** A session, as its waits need it. */
export interface Waiter {
  readonly runtime: Runtime;
  readonly telemetry: Telemetry;
  readonly timeoutMs: number;
  readonly rivalMs: number;
  sleep(delayMs: number): Promise<void>;
}

/** Losing this many races says nothing about being stuck, however slow the store is. */
const freeRaces = 8;

/** Bounds one loop that waits on the store or on another transaction. Each loop gets the session's whole timeout. */
export class Wait {
  private failures = 0;
  private races = 0;

  constructor(
    private readonly session: Waiter,
    private readonly startedMs: number = session.runtime.elapsedMs(),
  ) {}

  get waitedMs(): number {
    return this.session.runtime.elapsedMs() - this.startedMs;
  }

  /** Backs off after a failed store call, or rejects with its error if it is final or time is up. */
  afterFailure(error: unknown): Promise<void> {
    const { runtime, telemetry, timeoutMs } = this.session;
    const leftMs = timeoutMs - this.waitedMs;
    if (!hasCode(error, "STORE_UNAVAILABLE") || leftMs <= 0) return Promise.reject(error);
    telemetry.count("storeRetries");
    return this.session.sleep(Math.min(leftMs, backoffMs(runtime, ++this.failures, 2, 500)));
  }

  /** Pauses before looking again, for longer as the wait goes on. */
  forRival(what: () => string, maxPauseMs = 25): Promise<void> {
    this.checkTime(what);
    const pauseMs = Math.min(maxPauseMs, Math.max(1, this.waitedMs / 4));
    return this.session.sleep(backoffMs(this.session.runtime, 1, pauseMs, pauseMs));
  }

  /** Someone else changed the record first. */
  lostRace(what: () => string): void {
    if (++this.races > freeRaces) this.checkTime(what);
  }

  private checkTime(what: () => string): void {
    if (this.waitedMs >= this.session.rivalMs) throw timedOut(this.waitedMs, what());
  }
}

export function timedOut(waitedMs: number, what: string, cause?: unknown): PercolatorError {
  const message = `Gave up after ${Math.round(waitedMs)} ms of waiting for ${what}. Try again, or raise timeoutMs.`;
  return new PercolatorError("TIMEOUT", message, { cause });
}
