import { type Cell, cellNamed } from "../encoding/cell.js";
import { readHead, type StoredHead, swapHead } from "../io/heads.js";
import { findWrite } from "../io/history.js";
import { notify } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { type CellName, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { push, sealedMs } from "../protocol/push.js";
import { fence } from "../protocol/roll-back.js";
import { commitLock, committed, type Outcome, rolledBack } from "./finish.js";

/** How long the owner of a complete async transaction has to commit it, before others do. */
const recoverAfterMs = 60;

export type Status =
  | Outcome
  /** If it commits, it will be above every timestamp that was taken before the question was asked. */
  | { readonly kind: "passable" }
  /** Alive, and it may be waiting for other locks. */
  | { readonly kind: "pending" }
  /** A complete async transaction. It waits for nothing, and will soon have an outcome. */
  | { readonly kind: "committing" };

export interface Question {
  readonly startTs: Timestamp;
  readonly primary: Cell;
  /**
   * `look` disturbs nothing that is alive. `pass` pushes the transaction. `force` treats it as expired.
   * `abandon` is its owner giving up, which rolls back even a complete async transaction.
   */
  readonly intent: "look" | "pass" | "force" | "abandon";
  /** The lock that was met. With none, the primary is known to have been locked already. */
  readonly met?: Lock;
}

/** Asks a transaction's primary, where its status is decided by compare-and-set. */
export async function statusOf(session: Session, question: Question): Promise<Status> {
  const wait = new Wait(session);
  for (;;) {
    const primary = await readHead(session, question.primary);
    const lock = lockOf(primary.head, question.startTs);
    const inquiry = { ...question, session, stored: primary, wait };
    const status = await (lock ? whileLocked(inquiry, lock) : whileUnlocked(inquiry));
    if (status) return status;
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

/** One look at the primary. The steps below give `undefined` when it has changed since. */
interface Inquiry extends Question {
  readonly session: Session;
  readonly stored: StoredHead;
  readonly wait: Wait;
}

function givenUpOn({ session, intent }: Inquiry, lock: Lock | undefined): boolean {
  return intent === "force" || intent === "abandon" || !lock || session.client.lockAges.expired(lock);
}

async function whileUnlocked(inquiry: Inquiry): Promise<Status | undefined> {
  const { session, stored, startTs } = inquiry;
  const write = await findWrite(session, stored, startTs);
  if (write) return committed(write);
  if (stored.head.fence >= startTs) return rolledBack;
  // Its prewrite may be on its way, and it will take its commitTs only after that.
  if (!givenUpOn(inquiry, inquiry.met)) return { kind: "passable" };
  return fenceAt(inquiry, stored);
}

async function whileLocked(inquiry: Inquiry, lock: Lock): Promise<Status | undefined> {
  const { session, stored, intent, wait } = inquiry;
  if (lock.secondaries && intent !== "abandon") return whileAsync(inquiry, lock, lock.secondaries);
  if (givenUpOn(inquiry, lock)) return fenceAt(inquiry, stored);
  if (lock.pushed) return { kind: "passable" };
  if (intent === "look" || session.client.lockAges.watchedMs(lock) < sealedMs(lock)) return { kind: "pending" };
  return (await swapHead(session, stored, push(stored.head, lock), wait)) && { kind: "passable" };
}

/** An async transaction is never pushed, since its owner acknowledges without looking at the primary again. */
async function whileAsync(inquiry: Inquiry, lock: Lock, secondaries: readonly CellName[]): Promise<Status | undefined> {
  const { session, stored, startTs } = inquiry;
  const heads = await Promise.all(secondaries.map((name) => readHead(session, cellNamed(name))));
  const missing = heads.find(({ head }) => !lockOf(head, startTs));
  if (!missing) {
    const overdue = givenUpOn(inquiry, lock) || session.client.lockAges.watchedMs(lock) >= recoverAfterMs;
    return overdue ? recover(inquiry, lock, secondaries) : { kind: "committing" };
  }
  // Once that cell is fenced, the owner can never find all its locks in place.
  if (givenUpOn(inquiry, lock)) {
    // Not fenced again: it may be the primary of another dead transaction, whose rollback we would keep foiling.
    const isFenced = missing.head.fence >= startTs || (await fenceAt(inquiry, missing)) !== undefined;
    return isFenced ? fenceAt(inquiry, stored) : undefined;
  }
  // The lock may be missing because it was rolled forward after we read the primary.
  const again = await readHead(session, stored.cell);
  return lockOf(again.head, startTs) && { kind: "passable" };
}

async function recover(inquiry: Inquiry, lock: Lock, secondaries: readonly CellName[]): Promise<Status | undefined> {
  const { session, stored, wait } = inquiry;
  const [commitTs, control] = await Promise.all([session.timestamp(), session.control()]);
  // Every real transaction this old has had its outcome. These locks came late, or their owner will not acknowledge.
  if (lock.startTs < control.pruneBelow) return fenceAt(inquiry, stored);
  await notify(session, control.observers, [stored.cell, ...secondaries]);
  const outcome = committed({ commitTs, recovered: true });
  if (!(await commitLock(session, stored, lock, outcome, wait))) return undefined;
  session.client.telemetry.count("recovered");
  return outcome;
}

async function fenceAt({ session, startTs, wait, intent }: Inquiry, stored: StoredHead): Promise<Outcome | undefined> {
  if (!(await swapHead(session, stored, fence(stored.head, startTs), wait))) return undefined;
  if (intent !== "abandon") session.client.telemetry.count(lockOf(stored.head, startTs) ? "rolledBack" : "fences");
  return rolledBack;
}
