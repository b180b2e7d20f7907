import { type Cell, describeCell } from "../encoding/cell.js";
import { readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Wait } from "../io/wait.js";
import { isOlder, type Lock, type Timestamp } from "../protocol/head.js";
import { describeLock, Resolver } from "../resolve/resolver.js";
import { isOutcome } from "../resolve/status.js";
import type { Revision } from "../store/contract.js";
import { conflict } from "./conflict.js";

/** A locking read reserves its cell once it has waited this long and seen others commit there meanwhile. */
const reserveAfterMs = 30;
/** Those who are next in line look often, so that the cell does not lie idle. */
const nextInLinePauseMs = 3;

/** What kept a lock from being placed: another lock, a reservation, or a swap that missed. */
export type Obstacle = Lock | "reserved" | "missed";

/** What the locks of one prewrite share. */
export interface Contender {
  readonly session: Session;
  /** The transaction holds or is placing other locks, so it may wait only for younger ones. */
  readonly holdsOthers: boolean;
  resolver: Resolver | undefined;
}

/** A claim's dealings with its rivals. The older waits and the younger gives way, so there is no deadlock. */
export class Contest {
  private reservation: Revision | undefined;
  private reserveAtMs = reserveAfterMs;
  private seenCommitTs: Timestamp | undefined;
  private metTs: Timestamp | undefined;

  constructor(
    private readonly contender: Contender,
    private readonly lock: Lock,
    private readonly wait: Wait,
  ) {}

  /** Deals with the obstacle, and gives the head to try next. */
  async overcome(found: StoredHead, obstacle: Obstacle): Promise<StoredHead> {
    const { session } = this.contender;
    session.client.reservations.refresh();
    if (this.lock.change.kind === "lock") await this.reserveIfOvertaken(found);
    if (obstacle === "reserved") await this.holdBack(found.cell);
    else if (obstacle !== "missed") await this.meet(found, obstacle);
    return await readHead(session, found.cell);
  }

  end(): void {
    if (this.reservation) this.contender.session.client.reservations.withdraw(this.reservation);
  }

  private async meet(found: StoredHead, rival: Lock): Promise<void> {
    const { contender, wait, metTs } = this;
    this.metTs = rival.startTs;
    // The first head may be an old one, and most locks go within a round trip. We ask only about one that stays.
    if (metTs === undefined) return;
    if (metTs === rival.startTs) {
      contender.resolver ??= new Resolver(contender.session, "look");
      const status = await contender.resolver.resolve(found, rival, wait);
      if (isOutcome(status)) return;
      if (status.kind !== "committing" && !isOlder(this.lock, rival)) this.giveWay(found.cell, "locked");
    }
    await wait.forRival(describeLock(found.cell, rival), this.reservation ? nextInLinePauseMs : undefined);
  }

  private async holdBack(cell: Cell): Promise<void> {
    this.giveWay(cell, "reserved");
    await this.wait.forRival(() => `an older transaction to take ${describeCell(cell)}`, nextInLinePauseMs);
  }

  /** Each reservation is for longer than the last, so that a slow client gets through in the end. */
  private async reserveIfOvertaken({ cell, head }: StoredHead): Promise<void> {
    const { session } = this.contender;
    const commitTs = head.writes[0]?.commitTs ?? 0;
    this.seenCommitTs ??= commitTs;
    const { waitedMs } = this.wait;
    if (commitTs === this.seenCommitTs || waitedMs < this.reserveAtMs) return;
    const forMs = Math.min(4 * waitedMs, session.client.lockTtlMs + waitedMs / 4);
    const reservation = await session.client.reservations.reserve(session, cell, this.lock.firstTs, forMs);
    if (!reservation) return;
    this.reservation = reservation;
    this.seenCommitTs = commitTs;
    this.reserveAtMs = this.wait.waitedMs + forMs / 4;
  }

  /** One who holds nothing can be in no cycle, and so may wait for anyone. */
  private giveWay(cell: Cell, how: "locked" | "reserved"): void {
    if (!this.contender.holdsOthers) return;
    this.contender.session.client.telemetry.count("gaveWay");
    throw conflict(cell, `is ${how} by an older transaction`);
  }
}
