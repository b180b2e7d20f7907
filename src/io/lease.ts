import { Bag } from "../base/bag.js";
import { atMost, type Runtime } from "../base/runtime.js";
import { clientsRow } from "../encoding/keys.js";
import { putPresence, type Work } from "../encoding/presence-record.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import type { Batcher } from "./batcher.js";
import { storeTimeMs } from "./clock.js";

/** An open transaction or snapshot. */
export interface Holder {
  /** The oldest timestamp that it needs, or a lower bound until that is known. */
  readonly oldestTs: Timestamp;
  /** When it began, if it is announced only once it has lived for `briefMs`. */
  readonly briefSinceMs?: number | undefined;
  /** Of a transaction. */
  readonly identity?: { readonly owner: { readonly startTs: Timestamp } | undefined };
  /** Called when the database closes. */
  interrupt(): void;
}

/** The client, as its lease needs it. */
interface Tenant {
  readonly name: string;
  readonly runtime: Runtime;
  readonly batcher: Batcher;
  readonly lockTtlMs: number;
  readonly hasClock: boolean;
  readonly closing: boolean;
  readonly telemetry: { readonly counters: Work };
  background(work: Promise<unknown>): Promise<void>;
}

/** A transaction that ends within this time writes no lease. */
const briefMs = 100;
/** Collectors spare all that is younger than this, so that such a transaction needs none. */
export const unannouncedMs = 250;
const announcementWaitMs = 1000;

export function renewalMs(client: Pick<Tenant, "lockTtlMs">): number {
  return client.lockTtlMs / 3;
}

/**
 * Tells collectors the oldest timestamp that this client needs, for as long as it has anything open.
 * A lease that is late or lost can cost a `SNAPSHOT_TOO_OLD`, never a wrong answer.
 * It also tells dashboards what this client has done, for as long as it commits.
 */
export class Lease {
  readonly holders = new Bag<Holder>();
  private writing: Promise<void> | undefined;
  /** The write under way that a new holder depends on. */
  private lowering: Promise<void> | undefined;
  private announced: Timestamp = Infinity;
  private revision: Revision | undefined;
  private lapsesMs = 0;
  /** The last write put the record, so another must renew or remove it. */
  private isStanding = false;
  private queued = false;
  private isWatching = false;
  /** Has committed since the last write. */
  private hasNews = false;
  private cancelRenewal: (() => void) | undefined;

  constructor(private readonly client: Tenant) {}

  /** Gives the holder's slot in `holders`. */
  hold(holder: Holder): number {
    const slot = this.holders.add(holder);
    if (holder.briefSinceMs !== undefined) this.watch();
    else if (holder.oldestTs < this.announced) {
      this.renew();
      this.lowering = this.writing;
    }
    return slot;
  }

  /** The next renewal reports it. None is made at once, so a short program pays nothing for it. */
  noteCommit(): void {
    if (this.hasNews) return;
    this.hasNews = true;
    if (!this.writing && !this.cancelRenewal) this.renewLater();
  }

  /** Waits, briefly, until collectors can know of every holder so far. */
  announcement(): Promise<void> | undefined {
    return this.lowering && atMost(this.client.runtime, announcementWaitMs, this.lowering);
  }

  oldestTs(holders: Holder[] = this.holders.members()): Timestamp {
    return holders.reduce((oldest, holder) => Math.min(oldest, holder.oldestTs), Infinity);
  }

  /** Writes one at a time, so that an earlier value does not land on a later one. */
  renew(): void {
    if (this.queued) return;
    this.queued = true;
    this.cancelRenewal?.();
    this.cancelRenewal = undefined;
    const writing = this.client.background(Promise.resolve(this.writing).then(() => this.write()));
    this.writing = writing;
    void writing.then(() => {
      if (this.lowering === writing) this.lowering = undefined;
      if (this.writing !== writing) return;
      this.writing = undefined;
      // A removal that has failed is tried again, for as long as the record holds up collection.
      const mustGo = this.revision !== undefined && this.client.runtime.elapsedMs() < this.lapsesMs;
      if (this.isStanding || this.hasNews || mustGo) this.renewLater();
    });
  }

  private renewLater(): void {
    if (this.client.closing) return;
    this.cancelRenewal = this.client.runtime.timer(renewalMs(this.client), "background", () => this.renew());
  }

  /** Looks for holders that are no longer brief, for as long as there are any that may cease to be. */
  private watch(): void {
    if (this.isWatching) return;
    this.isWatching = true;
    this.client.runtime.timer(briefMs / 2, "background", () => {
      this.isWatching = false;
      const lasting = this.lasting();
      if (this.oldestTs(lasting) < this.announced) this.renew();
      if (lasting.length < this.holders.size) this.watch();
    });
  }

  private lasting(): Holder[] {
    const beganByMs = this.client.runtime.elapsedMs() - briefMs;
    return this.holders.members().filter(({ briefSinceMs = -Infinity }) => briefSinceMs <= beganByMs);
  }

  private async write(): Promise<void> {
    const { batcher, name, lockTtlMs, closing, telemetry } = this.client;
    this.queued = false;
    this.announced = this.lasting().length > 0 ? this.oldestTs() : Infinity;
    this.isStanding = this.announced !== Infinity || (this.hasNews && !closing);
    this.hasNews = false;
    if (this.isStanding) {
      const { commits, conflicts, observerRuns, rolledForward, rolledBack } = telemetry.counters;
      const work = { commits, conflicts, observerRuns, rolledForward, rolledBack };
      // JSON has no infinity.
      const body = Math.min(this.announced, Number.MAX_SAFE_INTEGER);
      const now = storeTimeMs({ client: this.client, share: (time) => batcher.ask(time) });
      const presence = { wallMs: typeof now === "number" ? now : await now, lifeMs: 3 * lockTtlMs, body, work };
      this.revision = await batcher.ask(putPresence(clientsRow, name, presence));
      this.lapsesMs = this.client.runtime.elapsedMs() + presence.lifeMs;
    } else if (this.revision !== undefined) {
      await batcher.ask({ kind: "remove", row: clientsRow, column: name, expected: this.revision });
      this.revision = undefined;
    }
  }
}
