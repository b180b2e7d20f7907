import { ignore } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import type { Share } from "../encoding/keys.js";
import type { Session } from "../io/session.js";
import { backfillPage } from "./backfill.js";
import { type Pending, pendingPages } from "./pending.js";
import { type Job, processPending } from "./run.js";
import type { Slots } from "./slots.js";

const maxNapMs = 500;
const restMsPerSkipped = 0.1;
const maxRestMs = 10_000;

/** Finds one observer's notifications in this worker's share, and runs them. It holds one page at a time. */
export class Feed {
  share: Share = { index: 0, count: 1 };
  private readonly running = new Map<string, Promise<void>>();
  /** Cells that were running when the page in hand was asked for, so that it may be stale for them. */
  private touched = new Set<string>();
  private woken = false;
  private stopped = false;
  private endNap: (() => void) | undefined;

  constructor(
    private readonly session: Session,
    readonly job: Job,
    private readonly slots: Slots,
  ) {}

  /** Resolves once the feed was stopped or its observer removed, and its runs have ended. */
  async run(): Promise<void> {
    const { runtime, control, telemetry } = this.session.client;
    for (let naps = 0; !this.stopped; ) {
      const observer = control.latest.observers.find(({ id }) => id === this.job.registration.id);
      if (!observer) break;
      this.woken = false;
      let skipped = 0;
      try {
        const isBackfilling = !observer.backfilled && this.share.index === 0;
        if (isBackfilling) await backfillPage(this.session, observer);
        skipped = await this.round();
        this.woken ||= isBackfilling;
      } catch {
        if (!this.stopped) telemetry.count("backgroundFailures");
      }
      // Many notifications that are set aside make every round long. Rest in proportion.
      const restMs = Math.min(skipped * restMsPerSkipped, maxRestMs);
      if (!this.woken && !this.stopped) await this.nap(Math.max(restMs, backoffMs(runtime, ++naps, 5, maxNapMs)));
      if (this.woken) naps = 0;
    }
    await Promise.all(this.running.values());
  }

  wake(): void {
    this.woken = true;
    this.endNap?.();
  }

  stop(): void {
    this.stopped = true;
    this.endNap?.();
  }

  /** One sweep over the share. Gives the number of cells that were not due. */
  private async round(): Promise<number> {
    const { share } = this;
    let skipped = 0;
    this.touched = new Set(this.running.keys());
    for await (const page of pendingPages(this.session, this.job.registration, undefined, share)) {
      for (const pending of page) {
        const isDue = this.isDue(pending);
        if (!isDue) skipped++;
        if (!isDue || this.touched.has(pending.cell.id)) continue;
        await this.slots.take();
        if (this.stopped || this.share !== share) {
          this.slots.give();
          return skipped;
        }
        this.start(pending);
      }
      this.touched = new Set(this.running.keys());
    }
    return skipped;
  }

  private start(pending: Pending): void {
    const { id } = pending.cell;
    const processing = processPending(this.session, this.job, pending).catch(ignore);
    const ended = processing.then((progressed) => {
      this.running.delete(id);
      this.slots.give();
      if (progressed) this.wake();
    });
    this.running.set(id, ended);
  }

  private isDue({ records }: Pending): boolean {
    const now = this.session.runtime.wallMs();
    return records.some(({ notification: { failure } }) => {
      return !failure || (failure.retryAfterMs !== null && Math.abs(now - failure.wallMs) >= failure.retryAfterMs);
    });
  }

  /** A worker is a server: it keeps its process alive until it is closed. */
  private nap(delayMs: number): Promise<void> {
    return new Promise((resolve) => {
      const cancel = this.session.runtime.timer(delayMs, "foreground", resolve);
      this.endNap = () => {
        cancel();
        resolve();
      };
    });
  }
}
