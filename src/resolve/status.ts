import { type Cell, cellNamed } from "../encoding/cell.js";
import { missesIndex } from "../encoding/index-cells.js";
import { lightBeacon } from "../io/changes.js";
import { currentControl } from "../io/control.js";
import { fileReminders } from "../io/deadlines.js";
import { refusingGrave } from "../io/graves.js";
import { readHead, type StoredHead, swapHead } from "../io/heads.js";
import { findWrite } from "../io/history.js";
import { notify } from "../io/notifications.js";
import { admitWrites, hasPlacements, requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { reachesBackTo } from "../protocol/bury.js";
import { type Lock, lockOf, type Timestamp, type Write } from "../protocol/head.js";
import { push, sealedMs } from "../protocol/push.js";
import { fence, release } from "../protocol/roll-back.js";
import { type Intent, nextStep, type Primary, type Step } from "../protocol/status.js";
import { commitLock, committed, type Outcome, rolledBack } from "./finish.js";
import { raiseOldLocks } from "./old-locks.js";

/** How long the owner of a complete async transaction has to commit it, before others do. */
const recoverAfterMs = 60;

export type Status = Outcome | { readonly kind: "passable" | "pending" | "committing" };

export interface Question {
  readonly startTs: Timestamp;
  readonly primary: Cell;
  /** `abandon` is its owner giving up, which rolls back even a complete async transaction. */
  readonly intent: Intent | "abandon";
  /** The lock that was met. With none, the primary is known to have been locked already. */
  readonly met?: Lock;
}

/** Asks a transaction's primary, where its status is decided by compare-and-set. */
export async function statusOf(session: Session, question: Question): Promise<Status> {
  const wait = new Wait(session);
  for (let laterTs: Timestamp | undefined; ; ) {
    const stored = await readHead(session, question.primary);
    const inquiry = { ...question, session, stored, lock: lockOf(stored.head, question.startTs), wait, laterTs };
    const found = await examine(inquiry);
    const status = await take(nextStep(found.primary, intentOf(inquiry)), inquiry, found);
    if (status) return status;
    // Of many owners who give up at one cell, only one could fence it in each round. A later name's fence serves them all.
    if (question.intent === "abandon" && found.primary === "untouched") laterTs ??= await session.timestamp();
  }
}

/** Ends a transaction one way or the other. It is rolled back also if the record of its commit was collected. */
export async function outcomeOf(
  session: Session,
  question: Question & { intent: "force" | "abandon" },
): Promise<Outcome> {
  return (await statusOf(session, question)) as Outcome;
}

export function isOutcome(status: Status): status is Outcome {
  return status.kind === "committed" || status.kind === "rolled-back";
}

/** One look at the primary. */
interface Inquiry extends Question {
  readonly session: Session;
  readonly stored: StoredHead;
  /** The transaction's own. */
  readonly lock: Lock | undefined;
  readonly wait: Wait;
  /** A name that nobody has, to be fenced along with the transaction's. */
  readonly laterTs: Timestamp | undefined;
}

interface Found {
  readonly primary: Primary;
  readonly write?: Write;
  readonly missing?: StoredHead;
}

async function examine({ session, stored, startTs, lock, intent }: Inquiry): Promise<Found> {
  // A lock on a new head may be one that a late call put back, after the commit record was buried.
  if (!lock || !reachesBackTo(stored.head, startTs)) {
    const write = await findWrite(session, stored, startTs);
    if (write) return { primary: "written", write };
  }
  if (!lock) {
    requirePlace(session, await currentControl(session), stored.cell);
    return { primary: stored.head.fence >= startTs ? "fenced" : "untouched" };
  }
  const { lockAges } = session.client;
  if (lock.secondaries && intent !== "abandon") {
    const heads = await Promise.all(lock.secondaries.map((name) => readHead(session, cellNamed(name))));
    const missing = heads.find(({ head }) => !lockOf(head, startTs));
    if (missing) {
      requirePlace(session, await currentControl(session), missing.cell);
      return { primary: "incomplete", missing };
    }
    return { primary: lockAges.watchedMs(lock) >= recoverAfterMs ? "overdue" : "complete" };
  }
  if (lock.pushed) return { primary: "pushed" };
  return { primary: lockAges.watchedMs(lock) < sealedMs(lock) ? "sealed" : "locked" };
}

function intentOf({ session, intent, met, lock = met }: Inquiry): Intent {
  return intent === "abandon" || !lock || session.client.lockAges.expired(lock) ? "force" : intent;
}

/** Gives `undefined` if the primary has changed since it was read. */
async function take(step: Step, inquiry: Inquiry, found: Found): Promise<Status | undefined> {
  const { session, stored, startTs, wait } = inquiry;
  switch (step) {
    case "committed":
      if (inquiry.lock && !(await swapHead(session, stored, release(stored.head), wait))) return undefined;
      return committed(found.write as Write);
    case "rolled-back":
    case "passable":
    case "pending":
    case "committing":
      return { kind: step };
    case "push":
      return (await swapHead(session, stored, push(stored.head, inquiry.lock as Lock), wait)) && { kind: "passable" };
    case "fence":
      return fenceAt(inquiry, stored);
    case "fence-missing-cell": {
      // Once that cell is fenced, the owner can never find all its locks in place. It is not fenced again: it may be
      // the primary of another dead transaction, whose rollback we would keep foiling.
      const missing = found.missing as StoredHead;
      const isFenced = missing.head.fence >= startTs || (await fenceAt(inquiry, missing)) !== undefined;
      return isFenced ? fenceAt(inquiry, stored) : undefined;
    }
    case "pass-if-still-locked": {
      // The lock may be missing because it was rolled forward after we read the primary.
      const again = await readHead(session, stored.cell);
      return lockOf(again.head, startTs) && { kind: "passable" };
    }
    case "recover":
      return recover(inquiry, inquiry.lock as Lock);
  }
}

async function recover(inquiry: Inquiry, lock: Lock): Promise<Status | undefined> {
  const { session, stored, wait } = inquiry;
  const cells = [stored.cell, ...(lock.secondaries ?? []).map(cellNamed)];
  // Its owner makes the same check before it acknowledges. An async transaction's name is its snapshot too.
  if (
    lock.startTs < (await currentControl(session)).buryBelow &&
    (await refusingGrave(session, cells, lock.startTs, lock.startTs))
  )
    return fenceAt(inquiry, stored);
  // In this order, so that the commitTs is above every snapshot that has read an index which is dropped by now.
  const control = await currentControl(session);
  const commitTs = await session.timestamp();
  // Every real transaction this old has had its outcome. These locks came late, or their owner will not acknowledge.
  if (lock.startTs < control.pruneBelow && !control.unresolved?.includes(lock.startTs)) return fenceAt(inquiry, stored);
  // The index's builder has completed all that could be acknowledged without its entries, and would miss this one.
  if (missesIndex(control.indexes, cells, lock.startTs)) return fenceAt(inquiry, stored);
  if (hasPlacements(control)) await admitWrites(session, control, cells);
  // It is 0 in a store that never had format 1.
  if (control.oldLocksBelow !== 0 && !(await raiseOldLocks(session, cells.slice(1), lock.startTs, wait)))
    return undefined;
  await notify(session, control.observers, cells);
  if (control.hasDeadlines)
    await fileReminders(session, await Promise.all(cells.map((cell) => readHead(session, cell))));
  await lightBeacon(session, control);
  const outcome = committed({ commitTs, recovered: true });
  if (!(await commitLock(session, stored, lock, outcome, wait))) return undefined;
  session.telemetry.count("recovered");
  return outcome;
}

async function fenceAt(
  { session, startTs, laterTs = 0, wait, intent }: Inquiry,
  stored: StoredHead,
): Promise<Outcome | undefined> {
  if (!(await swapHead(session, stored, fence(fence(stored.head, startTs), laterTs), wait))) return undefined;
  if (intent !== "abandon") session.telemetry.count(lockOf(stored.head, startTs) ? "rolledBack" : "fences");
  return rolledBack;
}
