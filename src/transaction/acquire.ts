import { readHead, type StoredHead, swapHead } from "../client/heads.js";
import { saveSegment } from "../client/history.js";
import type { Session } from "../client/session.js";
import { Wait } from "../client/wait.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { type Head, isOlder, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { prewrite } from "../protocol/prewrite.js";
import { spill } from "../protocol/spill.js";
import type { Revision } from "../store/contract.js";
import { conflict, lostLock } from "./conflict.js";
import type { HeldHead } from "./finish.js";
import { describeLock, type Resolver } from "./resolver.js";
import { isOutcome } from "./status.js";

/** A locking read reserves its cell once it has waited this long and seen others commit there meanwhile. */
const reserveAfterMs = 30;
/** Those who are next in line look often, so that the cell does not lie idle. */
const nextInLinePauseMs = 3;

/** One lock to place. */
export interface Claim {
  readonly lock: Lock;
  readonly snapshotTs: Timestamp;
  readonly resolver: Resolver;
  /** The transaction holds or is placing other locks, so it may wait only for younger ones. */
  readonly holdsOthers: boolean;
  /** This is our primary, and we have held it. If its lock is gone we were rolled back, and must never lock it again. */
  readonly mustHold: boolean;
  /** Whether a swap has been sent, and if it was answered with success, in which batch. */
  sent: boolean;
  generation: number | undefined;
}

/** Places a lock, starting from a head that may be out of date. Its first swap joins the batch that is open now. */
export async function acquire(session: Session, claim: Claim, first: StoredHead): Promise<HeldHead> {
  const { cell } = first;
  const { telemetry, reservations } = session.client;
  const wait = new Wait(session);
  let contest: Contest | undefined;
  try {
    for (let found = first; ; found = await readHead(session, cell)) {
      if (claim.mustHold && !lockOf(found.head, claim.lock.startTs)) throw lostLock(cell);
      const verdict = prewrite(found.head, claim.lock, claim.snapshotTs);
      if (verdict.kind === "done") return found;
      if (verdict.kind === "changed") throw conflict(cell, "was written by another transaction after this one began");
      if (verdict.kind === "fenced") {
        telemetry.count("fenced");
        throw conflict(cell, "is closed to this transaction, because it or a later one was rolled back there");
      }
      const isReserved = verdict.kind === "place" && reservations.holdsBack(cell, claim.lock.firstTs);
      const held = verdict.kind !== "locked" && !isReserved && (await place(session, claim, found, verdict.head, wait));
      if (held) return held;

      contest ??= new Contest(session, claim, wait);
      reservations.refresh();
      await contest.reserveIfOvertaken(found);
      if (verdict.kind === "locked") await contest.meet(found, verdict.lock);
      else if (isReserved) await contest.holdBack(cell);
    }
  } finally {
    if (contest?.reservation) reservations.withdraw(contest.reservation);
  }
}

/** Saves the history that the commit will drop from the head alongside, so that it costs no round trip then. */
async function place(
  session: Session,
  claim: Claim,
  found: StoredHead,
  head: Head,
  wait: Wait,
): Promise<HeldHead | undefined> {
  const { batcher, tuning } = session.client;
  const { generation } = batcher;
  claim.sent = true;
  const swap = swapHead(session, found, head, wait);
  const segment = claim.lock.change.kind === "lock" ? undefined : spill(head, tuning)?.segment;
  const placed = segment ? (await Promise.all([swap, saveSegment(session, found.cell, segment)]))[0] : await swap;
  if (!placed) return undefined;
  claim.generation = generation;
  return { cell: placed.cell, head, revision: placed.revision, saved: segment?.until };
}

/** A claim's dealings with its rivals. The older waits and the younger gives way, so there is no deadlock. */
class Contest {
  reservation: Revision | undefined;
  private reserveAtMs = reserveAfterMs;
  private seenCommitTs: Timestamp | undefined;
  private metTs: Timestamp | undefined;

  constructor(
    private readonly session: Session,
    private readonly claim: Claim,
    private readonly wait: Wait,
  ) {}

  async meet(found: StoredHead, rival: Lock): Promise<void> {
    const { claim, wait, metTs } = this;
    this.metTs = rival.startTs;
    // The first head may be an old one, and most locks go within a round trip. We ask only about one that stays.
    if (metTs === undefined) return;
    if (metTs === rival.startTs) {
      const status = await claim.resolver.resolve(found, rival, wait);
      if (isOutcome(status)) return;
      if (status.kind !== "committing" && !isOlder(claim.lock, rival)) this.giveWay(found.cell, "locked");
    }
    await wait.forRival(describeLock(found.cell, rival), this.reservation ? nextInLinePauseMs : undefined);
  }

  async holdBack(cell: Cell): Promise<void> {
    this.giveWay(cell, "reserved");
    await this.wait.forRival(() => `an older transaction to take ${describeCell(cell)}`, nextInLinePauseMs);
  }

  /** Each reservation is for longer than the last, so that a slow client gets through in the end. */
  async reserveIfOvertaken({ cell, head }: StoredHead): Promise<void> {
    const { session, claim } = this;
    const commitTs = head.writes[0]?.commitTs ?? 0;
    this.seenCommitTs ??= commitTs;
    const { waitedMs } = this.wait;
    if (commitTs === this.seenCommitTs || waitedMs < this.reserveAtMs || claim.lock.change.kind !== "lock") return;
    const forMs = Math.min(4 * waitedMs, session.client.lockTtlMs + waitedMs / 4);
    const reservation = await session.client.reservations.reserve(session, cell, claim.lock.firstTs, forMs);
    if (!reservation) return;
    this.reservation = reservation;
    this.seenCommitTs = commitTs;
    this.reserveAtMs = this.wait.waitedMs + forMs / 4;
  }

  /** One who holds nothing can be in no cycle, and so may wait for anyone. */
  private giveWay(cell: Cell, how: "locked" | "reserved"): void {
    if (!this.claim.holdsOthers) return;
    this.session.client.telemetry.count("gaveWay");
    throw conflict(cell, `is ${how} by an older transaction`);
  }
}
