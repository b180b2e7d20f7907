import { channel } from "node:diagnostics_channel";
import { type ErrorCode, PercolatorError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";

/** What one client has done since it was opened. */
const zeroCounters = {
  /** Transactions that committed a write. */
  commits: 0,
  /** Of those, with async commit. */
  asyncCommits: 0,
  /** Attempts that ended in `CONFLICT`. */
  conflicts: 0,
  /** Attempts of `db.transaction` after the first. */
  retries: 0,
  /** Commits reported as `COMMIT_UNKNOWN`. */
  unknownCommits: 0,
  /** Commits that had no clear answer, and that their owner settled by asking the primary. */
  settledCommits: 0,
  /** Locks of other transactions that this client rolled forward. */
  rolledForward: 0,
  /** Locks of other transactions that this client rolled back. */
  rolledBack: 0,
  /** Fences raised on cells that the transaction had not locked yet. */
  fences: 0,
  /** Prewrites that a fence refused. */
  fenced: 0,
  /** Async transactions that this client committed for their owner. */
  recovered: 0,
  /** Reads refused because they may have missed a recovered transaction. */
  recoveredRestarts: 0,
  /** Locks put back by a late call after collection, and dropped. */
  droppedLocks: 0,
  /** Reads that passed a pending lock. */
  passedLocks: 0,
  /** Times that a commit took a new timestamp because readers had passed it. */
  seals: 0,
  /** Times that a younger transaction gave way to an older one. */
  gaveWay: 0,
  /** Reservations left on a cell after a long wait. */
  reservations: 0,
  heartbeats: 0,
  /** Snapshots moved forward by a locking read. */
  refreshes: 0,
  flushes: 0,
  /** Look-ups in history records. */
  historyReads: 0,
  /** Reads and commits refused with `SNAPSHOT_TOO_OLD`. */
  tooOld: 0,
  /** Store calls that failed and were tried again. */
  storeRetries: 0,
  /** Complete passes of the collector. */
  collections: 0,
  /** Heads that the collector removed. */
  collectedHeads: 0,
  /** History records that the collector removed. */
  collectedHistory: 0,
  /** Data records that the collector removed. */
  collectedData: 0,
  /** Notifications written. */
  notifications: 0,
  /** Runs of a handler that committed. */
  observerRuns: 0,
  /** Runs of a handler that threw. */
  observerFailures: 0,
  /** Background tasks that gave up. Others finish their work. */
  backgroundFailures: 0,
};

export type Counters = typeof zeroCounters;

/** `transaction` spans all attempts of `db.transaction`, and `observer` all attempts of one run. */
export type Stage =
  "transaction" | "begin" | "read" | "prewrite" | "validate" | "notify" | "commit-point" | "secondaries" | "observer";

/** Published on the `percolator-kv` diagnostics channel. It holds no row, column or value. */
export type TelemetryEvent = { readonly client: string; readonly namespace: string } & (
  | { readonly kind: "count"; readonly counter: keyof Counters }
  | {
      readonly kind: "stage";
      readonly stage: Stage;
      readonly durationMs: number;
      /** `THROWN` stands for an error of the user's code. */
      readonly outcome: "ok" | ErrorCode | "THROWN";
      /** With the stage `observer`. */
      readonly observer: string | undefined;
    }
);

export const telemetryChannel = "percolator-kv";
const events = channel(telemetryChannel);

export class Telemetry {
  readonly counters: Counters = { ...zeroCounters };

  constructor(
    private readonly source: { client: string; namespace: string },
    private readonly runtime: Runtime,
  ) {}

  count(counter: keyof Counters): void {
    this.counters[counter]++;
    if (events.hasSubscribers) this.publish({ ...this.source, kind: "count", counter });
  }

  /** Reports when `work` ends, and gives it back. */
  time<T>(stage: Stage, work: Promise<T>, observer?: string): Promise<T> {
    if (!events.hasSubscribers) return work;
    const startedMs = this.runtime.elapsedMs();
    const report = (outcome: "ok" | ErrorCode | "THROWN"): void => {
      const durationMs = this.runtime.elapsedMs() - startedMs;
      this.publish({ ...this.source, kind: "stage", stage, durationMs, outcome, observer });
    };
    work.then(
      () => report("ok"),
      (error) => report(error instanceof PercolatorError ? error.code : "THROWN"),
    );
    return work;
  }

  private publish(event: TelemetryEvent): void {
    events.publish(event);
  }
}
