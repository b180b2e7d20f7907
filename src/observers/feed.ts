import { hasCode, messageOf, PercolatorError } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import { type Cell, describeCell, quote } from "../encoding/cell.js";
import { type Registration, registrationOf, versionOf } from "../encoding/control-record.js";
import type { Share } from "../encoding/keys.js";
import { readControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import { Alarm } from "./alarm.js";
import { backfillPage } from "./backfill.js";
import type { Job } from "./job.js";
import { dueInMs, type Pending, pendingPages } from "./pending.js";
import { findProbe } from "./probe.js";
import { clearOutputs } from "./rebuild.js";
import { processPending } from "./run.js";

const maxNapMs = 500;
const maxNapAfterErrorMs = 4000;
const restMsPerSkipped = 0.1;
const maxRestMs = 10_000;
/** A run counts as hung after the database's timeout, within these bounds. */
const hungMs = { least: 1000, most: 30_000 };

interface Run {
  readonly cell: Cell;
  readonly startedMs: number;
  readonly ended: Promise<void>;
}

/**
 * Finds one observer's notifications in this worker's share, and runs them. It holds one page at a time.
 * With nothing left to wait for, it sleeps until it is told of work.
 */
export class Feed {
  share: Share = { index: 0, count: 1 };
  /** The oldest come first. */
  private readonly running = new Map<string, Run>();
  private readonly nextRound: Alarm;
  private readonly room: Alarm;
  /** Rounds since the last progress. */
  private naps = 0;
  private restsUntilMs = 0;
  private fault: { readonly message: string; readonly atMs: number } | undefined;
  private reportedAsHung: Run | undefined;
  /** Since when the version that replaced this one has had no worker. */
  private unservedMs: number | undefined;
  private stopped = false;

  /** `abort` is behind the signal of the job's settings. */
  constructor(
    private readonly session: Session,
    readonly job: Job,
    private readonly abort: AbortController,
  ) {
    this.nextRound = new Alarm(session.runtime);
    this.room = new Alarm(session.runtime);
  }

  /** Resolves once the feed was stopped or its observer removed, and its runs have ended. */
  async run(): Promise<void> {
    for (; !this.stopped; await this.nextRound.sleep()) {
      this.naps++;
      try {
        const observer = registrationOf(this.session.client.control.latest, this.job.registration.id);
        if (!observer) this.cancel();
        else if (await this.prepare(observer)) await (this.job.pace.isBackingOff ? this.probe() : this.round());
      } catch (error) {
        this.failed(error);
      }
    }
    await Promise.all([...this.running.values()].map(({ ended }) => ended));
  }

  /** There is work. */
  wake(): void {
    this.naps = 0;
    this.nextRound.ringIn(0);
  }

  /** There may be work by then. */
  lookIn(delayMs: number): void {
    this.nextRound.ringIn(Math.max(delayMs, this.restsUntilMs - this.session.runtime.elapsedMs()));
  }

  /** Starts no more runs. */
  stop(): void {
    this.stopped = true;
    this.nextRound.ringIn(0);
    this.room.ringIn(0);
  }

  /** Ends the runs under way too. */
  cancel(): void {
    this.stop();
    this.abort.abort();
  }

  get isPaused(): boolean {
    return this.job.pace.limit === 0 || this.job.pace.isBackingOff;
  }

  /** What is wrong that no notification shows. A hung run is reported when this first finds it. */
  checkHealth(): string | undefined {
    const nowMs = this.session.runtime.elapsedMs();
    const { registration, settings, timeoutMs } = this.job;
    const [oldest] = this.running.values();
    const limitMs = (timeoutMs ?? 0) + Math.min(Math.max(settings.timeoutMs, hungMs.least), hungMs.most);
    if (!oldest || nowMs - oldest.startedMs < limitMs)
      return this.fault && nowMs - this.fault.atMs < 2 * maxNapAfterErrorMs ? this.fault.message : undefined;
    const since = `${Math.floor((nowMs - oldest.startedMs) / 1000)} s`;
    const fault = `A run of observer ${quote(registration.name)} has hung for ${since} at ${describeCell(oldest.cell)}`;
    const message = `${fault}. Give the observer a timeoutMs, and pass the change's signal to what it awaits.`;
    if (this.reportedAsHung !== oldest) this.session.client.report(new PercolatorError("TIMEOUT", message));
    this.reportedAsHung = oldest;
    return message;
  }

  /** A higher version has ended this feed for good. If its own workers then go, as in a rollback, nobody is left. */
  checkSuccessor(unserved: readonly Registration[]): void {
    const { client, runtime } = this.session;
    const { id, name } = this.job.registration;
    const successor = unserved.find((each) => each.name === name && each.id !== id);
    this.unservedMs = successor && (this.unservedMs ?? runtime.elapsedMs());
    if (!successor || runtime.elapsedMs() - (this.unservedMs as number) < client.lockTtlMs) return;
    // Once, until it has had a worker again.
    this.unservedMs = Infinity;
    const version = versionOf(successor);
    const fault = `Observer ${quote(name)} was replaced by version ${version}, which no worker runs, so its changes wait`;
    const cure = `Run the code of version ${version}, or give this one version ${version + 1}`;
    client.report(new PercolatorError("OBSERVER_FAILED", `${fault}. ${cure}.`));
  }

  /** The worker with the first share prepares a new observer for all. Gives whether handlers may run. */
  private async prepare(observer: Registration): Promise<boolean> {
    if (observer.backfilled) return true;
    if (this.share.index > 0) {
      await readControl(this.session);
      this.nap(maxNapMs);
    } else {
      if (observer.clearing) await clearOutputs(this.session, observer, this.job.settings, () => this.stopped);
      else await backfillPage(this.session, observer);
      this.wake();
    }
    return !observer.clearing;
  }

  /** One sweep over the share. */
  private async round(): Promise<void> {
    const { share, session, job } = this;
    let skipped = 0;
    let nextInMs = Infinity;
    // The page in hand may be stale for the cells that were running when it was asked for.
    let touched = new Set(this.running.keys());
    for await (const page of pendingPages(session, job.registration, undefined, share)) {
      for (const pending of page) {
        const waitMs = dueInMs(pending, session.runtime.wallMs());
        if (waitMs > 0) {
          skipped++;
          nextInMs = Math.min(nextInMs, waitMs);
        }
        if (waitMs > 0 || touched.has(pending.cell.id)) continue;
        await this.awaitRoom();
        if (this.stopped || this.share !== share || job.pace.isBackingOff) return this.nextRound.ringIn(0);
        void this.start(pending);
      }
      touched = new Set(this.running.keys());
    }
    this.rest(skipped);
    this.lookIn(nextInMs);
  }

  /** In place of a round while the observer backs off: at most one run. */
  private async probe(): Promise<void> {
    const { session, job, share } = this;
    const { pace } = job;
    await this.awaitRoom();
    if (this.stopped || pace.probeInMs("untried") > 0) return this.lookIn(pace.probeInMs("untried"));
    const busy = new Set(this.running.keys());
    const { pending, kind, skipped } = await findProbe(session, job, share, busy);
    this.rest(skipped);
    if (this.stopped || !pace.isBackingOff || pace.limit === 0) return this.lookIn(0);
    if (!pending) return busy.size > 0 ? undefined : pace.forget();
    if (pace.probeInMs(kind) <= 0) {
      pace.probeStarted(pending.cell.id);
      void this.start(pending).then(() => {
        pace.probeEnded();
        this.lookIn(0);
      });
    }
    this.lookIn(pace.probeInMs(kind));
  }

  private async awaitRoom(): Promise<void> {
    const { pace } = this.job;
    while (!this.stopped && this.running.size >= pace.limit) {
      this.room.ringIn(pace.risesInMs);
      await this.room.sleep();
    }
  }

  private start(pending: Pending): Promise<void> {
    const { cell } = pending;
    const ended = processPending(this.session, this.job, pending)
      .finally(() => {
        this.running.delete(cell.id);
        this.room.ringIn(0);
      })
      .then(
        (progressed) => {
          if (!progressed) return this.nap(maxNapMs);
          this.fault = undefined;
          this.wake();
        },
        (error) => this.failed(error),
      );
    this.running.set(cell.id, { cell, startedMs: this.session.runtime.elapsedMs(), ended });
    return ended;
  }

  private failed(error: unknown): void {
    if (this.stopped || hasCode(error, "CLOSED")) return;
    this.session.client.report(error);
    this.fault = { message: messageOf(error), atMs: this.session.runtime.elapsedMs() };
    this.nap(maxNapAfterErrorMs);
  }

  private nap(maxMs: number): void {
    this.lookIn(backoffMs(this.session.runtime, Math.max(1, this.naps), 5, maxMs));
  }

  /** Many notifications that are set aside make every round long. Rest in proportion. */
  private rest(skipped: number): void {
    this.restsUntilMs = this.session.runtime.elapsedMs() + Math.min(skipped * restMsPerSkipped, maxRestMs);
  }
}
