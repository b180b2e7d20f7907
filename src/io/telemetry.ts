import { channel } from "node:diagnostics_channel";
import { type ErrorCode, PercolatorError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import type { ServerAddress } from "../store/contract.js";

/** What one client has done since it was opened. */
const zeroCounters = {
  /** Transactions that committed a write. */
  commits: 0,
  /** Of those, with async commit. */
  asyncCommits: 0,
  /** Commits in one phase. That of a group counts once. */
  onePhaseCommits: 0,
  /** Groups of transactions on hot cells that committed as one. */
  groupCommits: 0,
  /** Their members. */
  groupedTransactions: 0,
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
  /** Heads of deleted cells that were moved out of the way of scans. */
  buriedHeads: 0,
  /** Heads that the collector removed, buried ones included. */
  collectedHeads: 0,
  /** History records that the collector removed. */
  collectedHistory: 0,
  /** Data records that the collector removed. */
  collectedData: 0,
  /** Overdue cells that this client deleted. */
  expiredCells: 0,
  /** Notifications written. */
  notifications: 0,
  /** Runs of a handler that committed. */
  observerRuns: 0,
  /** Runs of a handler that threw, or that failed on a passing error of the store. */
  observerFailures: 0,
  /** Errors in the background, as `onError` hears of them. */
  backgroundFailures: 0,
};

export type Counters = typeof zeroCounters;

/** `transaction` spans all attempts of `db.transaction`, and `observer` all attempts of one run. */
export type EnclosingStage = "transaction" | "observer";

export type Stage =
  EnclosingStage | "wait" | "begin" | "read" | "prewrite" | "validate" | "notify" | "commit-point" | "secondaries";

/** `THROWN` stands for an error of the user's code. */
export type StageOutcome = "ok" | ErrorCode | "THROWN";

/** Published on the `percolator-kv` diagnostics channel. It holds no table, row, column, value or error message. */
export type TelemetryEvent = { readonly client: string; readonly namespace: string } & (
  | { readonly kind: "count"; readonly counter: keyof Counters }
  | {
      readonly kind: "stage";
      readonly stage: Stage;
      readonly durationMs: number;
      readonly outcome: StageOutcome;
      /** With the stage `observer`. */
      readonly observer: string | undefined;
      readonly server?: ServerAddress | undefined;
    }
);

/** A stage that is about to start. A subscriber may wrap `start`, to run the stage in a context of its own. */
export interface Enclosure {
  readonly namespace: string;
  readonly stage: EnclosingStage;
  readonly observer: string | undefined;
  readonly server: ServerAddress | undefined;
  start: () => Promise<unknown>;
}

export const enclosureChannel = "percolator-kv:enclose";
export const telemetryChannel = "percolator-kv";
/** Starts the namespaces of the dashboard's demonstrations, whose events are not the application's. */
export const demoNamespace = "percolator-demo/";
const events = channel(telemetryChannel);
const enclosures = channel(enclosureChannel);

export function outcomeOfError(error: unknown): StageOutcome {
  return error instanceof PercolatorError ? error.code : "THROWN";
}

export class Telemetry {
  readonly counters: Counters = { ...zeroCounters };

  constructor(
    readonly source: { client: string; namespace: string },
    private readonly runtime: Runtime,
    private readonly server?: ServerAddress,
  ) {}

  get isHeard(): boolean {
    return events.hasSubscribers;
  }

  count(counter: keyof Counters): void {
    this.counters[counter]++;
    if (!this.isHeard) return;
    const { client, namespace } = this.source;
    events.publish({ client, namespace, kind: "count", counter } satisfies TelemetryEvent);
  }

  /** Reports when `work` ends, in the async context of this call, and gives it back. */
  time<T>(stage: Stage, work: Promise<T>, observer?: string): Promise<T> {
    return this.isHeard ? this.watch(stage, work, this.runtime.elapsedMs(), observer) : work;
  }

  /** As `time`, for a stage that holds others. */
  enclose<T>(stage: EnclosingStage, start: () => Promise<T>, observer?: string): Promise<T> {
    if (!this.isHeard) return start();
    const enclosure: Enclosure = { namespace: this.source.namespace, stage, observer, server: this.server, start };
    enclosures.publish(enclosure);
    const startedMs = this.runtime.elapsedMs();
    return this.watch(stage, enclosure.start() as Promise<T>, startedMs, observer);
  }

  private watch<T>(stage: Stage, work: Promise<T>, startedMs: number, observer: string | undefined): Promise<T> {
    const report = (outcome: StageOutcome): void => {
      const { client, namespace } = this.source;
      const durationMs = this.runtime.elapsedMs() - startedMs;
      const event: TelemetryEvent = { client, namespace, kind: "stage", stage, durationMs, outcome, observer };
      events.publish(this.server ? { ...event, server: this.server } : event);
    };
    work.then(
      () => report("ok"),
      (error) => report(outcomeOfError(error)),
    );
    return work;
  }
}
