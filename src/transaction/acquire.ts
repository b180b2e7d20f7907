import { readHead, type StoredHead, swapHead } from "../client/heads.js";
import { saveSegment } from "../client/history.js";
import type { Session } from "../client/session.js";
import { Wait } from "../client/wait.js";
import { describeCell } from "../encoding/cell.js";
import { type Head, isOlder, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { prewrite, reserve } from "../protocol/prewrite.js";
import { spill } from "../protocol/spill.js";
import { conflict, lostLock } from "./conflict.js";
import type { HeldHead } from "./finish.js";
import { describeLock, type Resolver } from "./resolver.js";

/** A locking read then reserves the cell, or a busy client would pass it among its own transactions for ever. */
const reserveAfterMs = 20;
/** How long a free cell is left to the transaction that reserved it. */
const reservationMs = 50;
const reserverPauseMs = 4;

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
  const { telemetry } = session.client;
  const wait = new Wait(session);
  let lookedAgain = false;
  let reservedSinceMs: number | undefined;
  for (let found = first; ; found = await readHead(session, cell)) {
    if (claim.mustHold && !lockOf(found.head, claim.lock.startTs)) throw lostLock(cell);
    const verdict = prewrite(found.head, claim.lock, claim.snapshotTs);
    reservedSinceMs = verdict.kind === "reserved" ? (reservedSinceMs ?? wait.waitedMs) : undefined;
    switch (verdict.kind) {
      case "done":
        return found;
      case "changed":
        throw conflict(cell, "was written by another transaction after this one began");
      case "fenced":
        telemetry.count("fenced");
        throw conflict(cell, "is closed to this transaction, because it or a later one was rolled back there");
      case "locked":
        // At first we only look again: the head may be an old one, and most locks go within a round trip.
        if (lookedAgain) await contend(session, claim, found, verdict.lock, wait);
        lookedAgain = true;
        break;
      case "reserved":
      case "write": {
        // This wait ends by itself, so it cannot deadlock.
        if (reservedSinceMs !== undefined && wait.waitedMs - reservedSinceMs < reservationMs) {
          await wait.forRival(() => `an older transaction to take ${describeCell(cell)}`, reserverPauseMs);
          break;
        }
        const held = await place(session, claim, found, verdict.head, wait);
        if (held) return held;
      }
    }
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
  return segment ? { ...placed, saved: segment.until } : placed;
}

/** The older waits and the younger gives way, so there is no deadlock. */
async function contend(session: Session, claim: Claim, found: StoredHead, rival: Lock, wait: Wait): Promise<void> {
  const { telemetry } = session.client;
  const { lock } = claim;
  const { kind } = await claim.resolver.resolve(found, rival, wait);
  if (kind === "committed" || kind === "rolled-back") return;
  if (kind !== "committing" && claim.holdsOthers && !isOlder(lock, rival)) {
    telemetry.count("gaveWay");
    throw conflict(found.cell, "is locked by an older transaction");
  }
  const reserved = lock.change.kind === "lock" && wait.waitedMs >= reserveAfterMs && reserve(found.head, lock.firstTs);
  if (reserved && (await swapHead(session, found, reserved, wait))) telemetry.count("reservations");
  const isNext = Boolean(reserved) || found.head.reservedBy === lock.firstTs;
  await wait.forRival(describeLock(found.cell, rival), isNext ? reserverPauseMs : undefined);
}
