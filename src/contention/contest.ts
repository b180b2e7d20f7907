import { hasCode } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import type { Client } from "../io/client.js";
import { readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Wait } from "../io/wait.js";
import type { Lock, Timestamp } from "../protocol/head.js";
import { describeLock, type Resolver } from "../resolve/resolver.js";
import { isOutcome } from "../resolve/status.js";
import type { Revision } from "../store/contract.js";
import { conflict, waitedFor } from "./conflict.js";
import { givesWay, limits } from "./policy.js";
import { reservationsOf } from "./reservations.js";
import { nestingHint } from "./turns.js";

/** What kept a lock from being placed: another lock, a reservation, or a swap that missed. */
export type Obstacle = Lock | "reserved" | "missed";

/** One lock's dealings with its rivals. */
export class Contest {
  private readonly session: Session;
  private reservation: Revision | undefined;
  private reserveAtMs: number = limits.overtakenMs;
  private seenCommitTs: Timestamp | undefined;
  private metTs: Timestamp | undefined;
  private misses = 0;

  /**
   * `holdsOthers` says that the transaction holds or is placing other locks, so it may wait only for younger ones.
   * One that `isCheap` loses little by starting again.
   */
  constructor(
    private readonly resolver: Resolver,
    private readonly lock: Lock,
    private readonly own: { readonly holdsOthers: boolean; readonly isCheap: boolean },
    private readonly wait: Wait,
  ) {
    this.session = resolver.session;
  }

  /** Deals with the obstacle, and gives the head to try next. */
  async overcome(found: StoredHead, obstacle: Obstacle): Promise<StoredHead> {
    const { session } = this;
    reservationsOf(session.client).refresh();
    if (this.lock.change.kind === "lock") await this.reserveIfOvertaken(found);
    if (obstacle === "reserved") await this.holdBack(found.cell);
    else if (obstacle === "missed") this.misses++;
    else await this.meet(found, obstacle);
    return await readHead(session, found.cell);
  }

  end(): void {
    if (this.reservation) reservationsOf(this.session.client).withdraw(this.reservation);
  }

  private async meet(found: StoredHead, rival: Lock): Promise<void> {
    const { wait, metTs } = this;
    this.metTs = rival.startTs;
    // Locks come and go with no write. A crowd would take the cell one by one, each only to fail its check.
    if (this.own.isCheap && this.misses >= limits.crowdMisses) throw conflict(found.cell, "is wanted by many at once");
    // The first head may be an old one, and most locks go within a round trip. We ask only about one that stays.
    if (metTs === undefined) return;
    if (metTs === rival.startTs) {
      const status = await this.resolver.resolve(found, rival, wait);
      if (isOutcome(status)) return;
      if (status.kind !== "committing" && givesWay(this.lock, rival)) this.giveWay(found.cell, "locked", rival.startTs);
    }
    const what = (): string => describeHolder(this.session.client, found.cell, rival.startTs);
    try {
      await wait.forRival(what, this.reservation ? limits.nextInLineMs : undefined);
    } catch (error) {
      throw hasCode(error, "TIMEOUT") ? waitedFor(error, found.cell, rival.startTs) : error;
    }
  }

  private async holdBack(cell: Cell): Promise<void> {
    this.giveWay(cell, "reserved");
    await this.wait.forRival(() => `an older transaction to take ${describeCell(cell)}`, limits.nextInLineMs);
  }

  /** Each reservation is for longer than the last, so that a slow client gets through in the end. */
  private async reserveIfOvertaken({ cell, head }: StoredHead): Promise<void> {
    const { session } = this;
    const commitTs = head.writes[0]?.commitTs ?? 0;
    this.seenCommitTs ??= commitTs;
    const { waitedMs } = this.wait;
    if (commitTs === this.seenCommitTs || waitedMs < this.reserveAtMs) return;
    const forMs = Math.min(4 * waitedMs, session.client.lockTtlMs + waitedMs / 4);
    const reservation = await reservationsOf(session.client).reserve(session, { cell }, this.lock.firstTs, forMs);
    if (!reservation) return;
    this.reservation = reservation;
    this.seenCommitTs = commitTs;
    this.reserveAtMs = this.wait.waitedMs + forMs / 4;
  }

  /** One who holds nothing can be in no cycle, and so may wait for anyone. */
  private giveWay(cell: Cell, how: "locked" | "reserved", holderTs?: Timestamp): void {
    if (!this.own.holdsOthers) return;
    this.session.telemetry.count("gaveWay");
    throw conflict(cell, `is ${how} by an older transaction`, holderTs);
  }
}

/** What a transaction waits for at a lock. */
export function describeHolder({ lease }: Client, cell: Cell, startTs: Timestamp): string {
  const isOwn = lease.holders.members().some(({ identity }) => identity?.owner?.startTs === startTs);
  const hint = isOwn ? `, which is another transaction of this client ${nestingHint}` : "";
  return describeLock(cell, { startTs })() + hint;
}
