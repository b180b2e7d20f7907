import { Bag } from "../base/bag.js";
import { atMost } from "../base/runtime.js";
import { clientsRow } from "../encoding/keys.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import type { Client } from "./client.js";
import { putPresence } from "./presence.js";

/** An open transaction or snapshot. */
export interface Holder {
  /** The oldest timestamp that it needs, or a lower bound until that is known. */
  readonly oldestTs: Timestamp;
  /** Called when the database closes. */
  interrupt(): void;
}

const announcementWaitMs = 1000;

export function renewalMs(client: Client): number {
  return client.lockTtlMs / 3;
}

/**
 * Tells collectors the oldest timestamp that this client needs, for as long as it has anything open.
 * A lease that is late or lost can cost a `SNAPSHOT_TOO_OLD`, never a wrong answer.
 */
export class Lease {
  readonly holders = new Bag<Holder>();
  private writing: Promise<void> | undefined;
  /** The write under way that a new holder depends on. */
  private lowering: Promise<void> | undefined;
  private announced: Timestamp = Infinity;
  private revision: Revision | undefined;
  private queued = false;
  private cancelRenewal: (() => void) | undefined;

  constructor(private readonly client: Client) {}

  /** Gives the holder's slot in `holders`. */
  hold(holder: Holder): number {
    const slot = this.holders.add(holder);
    if (holder.oldestTs < this.announced) {
      this.renew();
      this.lowering = this.writing;
    }
    return slot;
  }

  /** Waits, briefly, until collectors can know of every holder so far. */
  announcement(): Promise<void> | undefined {
    return this.lowering && atMost(this.client.runtime, announcementWaitMs, this.lowering);
  }

  oldestTs(): Timestamp {
    let oldest = Infinity;
    for (const holder of this.holders.members()) oldest = Math.min(oldest, holder.oldestTs);
    return oldest;
  }

  /** Writes one at a time, so that an earlier value does not land on a later one. */
  renew(): void {
    if (this.queued) return;
    this.queued = true;
    this.cancelRenewal?.();
    const writing = this.client.background(Promise.resolve(this.writing).then(() => this.write()));
    this.writing = writing;
    void writing.then(() => {
      if (this.lowering === writing) this.lowering = undefined;
      if (this.writing !== writing) return;
      this.writing = undefined;
      if (this.announced === Infinity || this.client.closing) return;
      this.cancelRenewal = this.client.runtime.timer(renewalMs(this.client), "background", () => this.renew());
    });
  }

  private async write(): Promise<void> {
    const { batcher, name, runtime, lockTtlMs } = this.client;
    this.queued = false;
    this.announced = this.oldestTs();
    if (this.announced !== Infinity) {
      const presence = { wallMs: runtime.wallMs(), lifeMs: 3 * lockTtlMs, body: this.announced };
      this.revision = await batcher.ask(putPresence(clientsRow, name, presence));
    } else if (this.revision !== undefined) {
      await batcher.ask({ kind: "remove", row: clientsRow, column: name, expected: this.revision });
      this.revision = undefined;
    }
  }
}
