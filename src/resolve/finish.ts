import type { Cell } from "../encoding/cell.js";
import { currentControl } from "../io/control.js";
import { noteDead } from "../io/dead-cells.js";
import { buriedSince } from "../io/graves.js";
import { readHead, type StoredHead, swapHead } from "../io/heads.js";
import { segmentPut } from "../io/history.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lastCommitTs } from "../protocol/bury.js";
import { commit } from "../protocol/commit.js";
import { type Commit, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { release } from "../protocol/roll-back.js";
import { spill } from "../protocol/spill.js";

/** How a transaction ended, for good. */
export type Outcome = CommittedOutcome | { readonly kind: "rolled-back" };

export type CommittedOutcome = { readonly kind: "committed" } & Commit;

export const rolledBack: Outcome = { kind: "rolled-back" };

export function committed({ commitTs, recovered }: Commit): CommittedOutcome {
  return { kind: "committed", commitTs, recovered };
}

/** One try to swap a lock for its write. Gives the new head if that is known to have worked. */
export function commitLock(
  session: Session,
  held: StoredHead,
  lock: Lock,
  at: Commit,
  wait: Wait,
): Promise<StoredHead | undefined> {
  if (lock.change.kind === "delete") noteDead(session.client, held.cell);
  const spilled = spill(held.head, session.tuning);
  const head = commit(spilled?.head ?? held.head, lock, at);
  if (!spilled || spilled.segment.until === held.saved) return swapHead(session, held, head, wait);
  return session.call(segmentPut(held.cell, spilled.segment)).then(() => swapHead(session, held, head, wait));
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
    const isBuried = lastCommitTs(await buriedSince(session, found, outcome.commitTs - 1)) >= outcome.commitTs;
    const { pruneBelow, unresolved } = await currentControl(session);
    if (!isBuried && (outcome.commitTs > pruneBelow || unresolved?.includes(lock.startTs)))
      return (await commitLock(session, found, lock, outcome, wait)) ? outcome : undefined;
    // The real lock was finished long ago. A late call made this one, after the head was removed.
    session.telemetry.count("droppedLocks");
  }
  return (await swapHead(session, found, release(found.head), wait)) && rolledBack;
}

/** An owner finishes one of its locks, starting from the head as it left it, if it still has that. */
export function finishOwn(
  session: Session,
  cell: Cell,
  held: StoredHead | undefined,
  startTs: Timestamp,
  outcome: Outcome,
): Promise<unknown> {
  const wait = new Wait(session);
  if (!held?.head.lock) return findAndFinish(session, cell, startTs, outcome, wait);
  const trying =
    outcome.kind === "committed"
      ? commitLock(session, held, held.head.lock, outcome, wait)
      : swapHead(session, held, release(held.head), wait);
  return trying.then((done) => (done ? undefined : findAndFinish(session, cell, startTs, outcome, wait)));
}

async function findAndFinish(
  session: Session,
  cell: Cell,
  startTs: Timestamp,
  outcome: Outcome,
  wait: Wait,
): Promise<void> {
  for (;;) {
    const found = await readHead(session, cell);
    const lock = lockOf(found.head, startTs);
    if (!lock || (await finishFound(session, found, lock, outcome, wait))) return;
  }
}
