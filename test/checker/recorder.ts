import type { Database, ManualTransaction, Snapshot, Transaction } from "percolator-kv";
import type { Attempt } from "./history.js";
import { allSteps, forgetsAwait, optionsOf, type Plan, takesLock } from "./plan.js";
import { abandoned, listOf, type Setting, Steps, split } from "./steps.js";

export interface RecorderOptions extends Setting {
  db: Database;
  /**
   * Called with an attempt before its commit is asked for, and again whenever more is known. A process that may be
   * killed must have written it out by the time this returns.
   */
  record(attempt: Attempt): void;
  /** Where clients share the timestamps that past snapshots are opened at. */
  moments?: Moment[];
}

/** A timestamp, and the times between which it was issued. */
export interface Moment {
  ts: number;
  began: number;
  finished: number;
  /** The attempt whose commitTs it is. */
  holds: string[];
}

/** Tell how far a plan's function has come, so that a fault can strike then. */
export interface Hooks {
  onRerun(): void;
  onReturn(runs: number): void;
}

/** What faults and rivals may cause. Any other error is thrown on. */
const expectedCodes = ["CONFLICT", "TIMEOUT", "ABORTED", "STORE_UNAVAILABLE", "COMMIT_UNKNOWN", "SNAPSHOT_TOO_OLD"];

export function isExpected(error: unknown): boolean {
  const { name, code = "" } = error as { name?: string; code?: string };
  return error === abandoned || (name === "PercolatorError" && expectedCodes.includes(code));
}

/** The code of an error that faults may cause. Throws any other. */
export function expectedCode(error: unknown): string {
  if (!isExpected(error)) throw error;
  return error === abandoned ? "abandoned" : (error as { code: string }).code;
}

/** For these, `db.transaction` runs its function again. */
export function isConflict(code: string | undefined): boolean {
  return code === "CONFLICT" || code === "SNAPSHOT_TOO_OLD";
}

/** It must never reach the caller. */
const wrapped = Object.assign(new Error("A function wrapped a conflict, and was not run again."), { code: "WRAPPED" });

const closers = ["close", Symbol.dispose, Symbol.asyncDispose] as const;

/** Runs plans on one client and records them for the checker. Several may run at once. */
export class Recorder {
  /** The last few timestamps seen. */
  private readonly moments: Moment[];
  /** The runs that may be in a group, from their return until they are known to have ended. */
  private readonly undecided = new Set<string>();

  constructor(private readonly options: RecorderOptions) {
    this.moments = options.moments ?? [];
  }

  /** `name` is unique in the history and has no comma. Gives the last attempt, if there was any. */
  async run(name: string, plan: Plan, signal?: AbortSignal, hooks?: Hooks): Promise<Attempt | undefined> {
    const { db, now } = this.options;
    const { timeoutMs, maxAttempts } = plan;
    const options = { ...optionsOf(plan), timeoutMs, maxAttempts, signal };
    const began = now();
    let runs = 0;
    let attempt: Attempt | undefined;
    const body = async (tx: Transaction) => {
      if (attempt) this.end(attempt, "failed", attempt.error ?? "rerun");
      const id = ++runs === 1 ? name : `${name}.${runs}`;
      if (runs === 2) hooks?.onRerun();
      attempt = newAttempt(id, attempt?.finished ?? began, plan);
      if (plan.style === "manual" && !allSteps(plan.steps).some(takesLock)) attempt.opened = now();
      // No first run joins a group, nor any with `maxAttempts`.
      const mayJoin = runs > 1 && maxAttempts === undefined;
      attempt.mayJoin = mayJoin;
      if (mayJoin && this.undecided.size > 0) attempt.peers = [...this.undecided];
      await this.takeSteps(attempt, tx, runs > 1 ? { ...plan, ...plan.rerun } : plan);
      if (mayJoin && attempt.ended === undefined) this.undecided.add(id);
      hooks?.onReturn(runs);
    };
    try {
      if (plan.style === "retried") await db.transaction(body, options);
      else if (plan.style === "manual") await this.runManually(name, await db.begin(options), body);
      else return await this.runSnapshot(name, plan, signal);
      return attempt && this.end(attempt, "committed");
    } catch (error) {
      const { code = "abandoned", transaction } = error as { code?: string; transaction?: string };
      if (attempt) {
        Object.assign(attempt, { transaction, atCommit: attempt.error === undefined, heard: error === abandoned });
        this.end(attempt, code === "COMMIT_UNKNOWN" ? "unknown" : "failed", code);
      }
      if (!(forgetsAwait(plan) && code === "INVALID_ARGUMENT")) expectedCode(error);
      return attempt;
    }
  }

  /** Reads one cell with no transaction. */
  async glance(id: string, cell: string): Promise<void> {
    const { db, lists, now } = this.options;
    const attempt = newAttempt(id, now(), { style: "snapshot", steps: [] });
    attempt.operations.push({ kind: "read", cell, list: listOf(await db.get(lists, ...split(cell))) });
    attempt.finished = now();
    this.end(attempt, "committed");
  }

  /** Asks `db.outcome` about an attempt that was reported unknown, whichever client made it. */
  async settle(attempt: Attempt): Promise<void> {
    if (attempt.transaction === undefined) return;
    try {
      const answer = await this.options.db.outcome(attempt.transaction);
      attempt.verdicts = [...(attempt.verdicts ?? []), { answer, at: this.options.now() }];
      this.options.record(attempt);
    } catch (error) {
      expectedCode(error);
    }
  }

  private async runManually(id: string, tx: ManualTransaction, body: (tx: Transaction) => Promise<void>) {
    try {
      await body(tx);
      const began = this.options.now();
      const { commitTs } = await tx.commit();
      if (commitTs !== undefined) this.remember(commitTs, began, [id]);
    } finally {
      await (tx.startTs % 2 ? tx.rollback() : tx[Symbol.asyncDispose]());
    }
  }

  private async runSnapshot(id: string, plan: Plan, signal: AbortSignal | undefined): Promise<Attempt> {
    const { db, now } = this.options;
    const attempt = newAttempt(id, now(), plan);
    const moment = plan.style === "past" ? this.moments[attempt.began % this.moments.length] : undefined;
    let snapshot: Snapshot | undefined;
    let code: string | undefined;
    try {
      snapshot = await db.snapshot({ at: moment?.ts, timeoutMs: plan.timeoutMs, signal });
      attempt.opened = now();
      if (!moment) this.remember(snapshot.ts, attempt.began, []);
      await this.takeSteps(attempt, snapshot as unknown as Transaction, plan, false);
      code = attempt.error;
    } catch (error) {
      code = expectedCode(error);
    } finally {
      await snapshot?.[closers[attempt.began % closers.length]]();
    }
    if (moment)
      Object.assign(attempt, { past: true, began: moment.began, finished: moment.finished, holds: moment.holds });
    return this.end(attempt, code ? "failed" : "committed", code);
  }

  private async takeSteps(attempt: Attempt, tx: Transaction, plan: Plan, mayCommit = true): Promise<void> {
    const { now, record } = this.options;
    const steps = new Steps(attempt.id, tx, this.options);
    attempt.operations = steps.operations;
    const swallow = (error: unknown) => {
      const code = expectedCode(error);
      if (!mayCommit) attempt.error ??= code;
      else if (isConflict(code)) attempt.swallowed = true;
    };
    try {
      for (const step of plan.steps) await (plan.stubborn ? steps.take(step).catch(swallow) : steps.take(step));
      if (plan.leak) await steps.leak(plan.leak);
      else if (plan.strayWrite) steps.writeUnawaited(plan.strayWrite);
      else if (plan.strayRead) steps.readAstray(plan.strayRead);
      if (plan.abandon) throw abandoned;
    } catch (error) {
      attempt.outcome = "failed";
      attempt.error = expectedCode(error);
      throw plan.wraps && isConflict(attempt.error) ? wrapped : error;
    } finally {
      attempt.finished = now();
      if (mayCommit) record(attempt);
    }
  }

  private remember(ts: number, began: number, holds: string[]): void {
    if (this.moments.push({ ts, began, finished: this.options.now(), holds }) > 8) this.moments.shift();
  }

  private end(attempt: Attempt, outcome: Attempt["outcome"], error?: string): Attempt {
    this.undecided.delete(attempt.id);
    attempt.outcome = outcome;
    attempt.error = error;
    attempt.ended = this.options.now();
    this.options.record(attempt);
    return attempt;
  }
}

/** With every field, so that all attempts have one shape. */
function newAttempt(id: string, began: number, { serializable, async }: Plan): Attempt {
  const unset = undefined;
  return {
    id,
    began,
    opened: unset,
    finished: began,
    ended: unset,
    outcome: "unknown",
    operations: [],
    serializable,
    async,
    past: unset,
    holds: unset,
    mayJoin: unset,
    peers: unset,
    heard: unset,
    swallowed: unset,
    error: unset,
    atCommit: unset,
    transaction: unset,
    verdicts: unset,
  };
}
