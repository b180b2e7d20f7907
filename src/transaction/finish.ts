import { readHead, type StoredHead, swapHead } from "../client/heads.js";
import { saveSegment } from "../client/history.js";
import type { Session } from "../client/session.js";
import { Wait } from "../client/wait.js";
import type { Cell } from "../encoding/cell.js";
import { commit } from "../protocol/commit.js";
import { type Commit, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { release } from "../protocol/roll-back.js";
import { spill } from "../protocol/spill.js";

/** How a transaction ended, for good. */
export type Outcome = ({ readonly kind: "committed" } & Commit) | { readonly kind: "rolled-back" };

export const rolledBack: Outcome = { kind: "rolled-back" };

export function committed({ commitTs, recovered }: Commit): Outcome & Commit {
  return { kind: "committed", commitTs, recovered };
}

/** A head, and the `until` of the segment that its lock's owner has already saved from it. */
export interface HeldHead extends StoredHead {
  readonly saved?: Timestamp | undefined;
}

/** One try to swap a lock for its write. */
export async function commitLock(
  session: Session,
  held: HeldHead,
  lock: Lock,
  at: Commit,
  wait: Wait,
): Promise<boolean> {
  const spilled = spill(held.head, session.client.tuning);
  if (spilled && spilled.segment.until !== held.saved) await saveSegment(session, held.cell, spilled.segment);
  return (await swapHead(session, held, commit(spilled?.head ?? held.head, lock, at), wait)) !== undefined;
}

/** One try to carry out its transaction's outcome on a lock that was found by reading. Gives what was done. */
export async function finishFound(
  session: Session,
  found: StoredHead,
  lock: Lock,
  outcome: Outcome,
  wait: Wait,
): Promise<Outcome | undefined> {
  if (outcome.kind === "committed") {
    const { pruneBelow } = await session.control();
    if (outcome.commitTs > pruneBelow)
      return (await commitLock(session, found, lock, outcome, wait)) ? outcome : undefined;
    // The real lock was finished before that line was drawn. A late call made this one, after the head was removed.
    session.client.telemetry.count("droppedLocks");
  }
  return (await swapHead(session, found, release(found.head), wait)) && rolledBack;
}

/** An owner finishes one of its locks, starting from the head as it left it, if it still has that. */
export async function finishOwn(
  session: Session,
  cell: Cell,
  held: HeldHead | undefined,
  startTs: Timestamp,
  outcome: Outcome,
): Promise<void> {
  const wait = new Wait(session);
  if (held?.head.lock) {
    const done =
      outcome.kind === "committed"
        ? commitLock(session, held, held.head.lock, outcome, wait)
        : swapHead(session, held, release(held.head), wait);
    if (await done) return;
  }
  for (;;) {
    const found = await readHead(session, cell);
    const lock = lockOf(found.head, startTs);
    if (!lock || (await finishFound(session, found, lock, outcome, wait))) return;
  }
}
