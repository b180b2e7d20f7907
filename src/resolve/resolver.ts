import { type Cell, cellNamed, describeCell } from "../encoding/cell.js";
import { readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { type Lock, lockOf } from "../protocol/head.js";
import { finishFound } from "./finish.js";
import { isOutcome, type Question, type Status, statusOf } from "./status.js";

/**
 * Deals with other transactions' locks, for readers, writers and the collector alike. One resolver serves one
 * snapshot, since leave to pass a lock holds only for timestamps taken before it was asked for.
 */
export class Resolver {
  /** Questions under way, so that a page of one transaction's locks asks its primary once. */
  private asking: Map<number, Promise<Status>> | undefined;

  constructor(
    readonly session: Session,
    private readonly intent: Question["intent"],
  ) {}

  /** Learns the status of the lock's transaction and, if it has ended, makes one try to finish the lock. */
  async resolve(found: StoredHead, lock: Lock, wait: Wait): Promise<Status> {
    const status = await this.ask(found.cell, lock);
    // A primary is finished by the very swap that decides it.
    if (isOutcome(status) && lock.primary) {
      const done = await finishFound(this.session, found, lock, status, wait);
      if (done) this.session.telemetry.count(done.kind === "committed" ? "rolledForward" : "rolledBack");
    }
    return status;
  }

  /** Resolves the lock until it is gone. False if its transaction is alive. */
  async clear(first: StoredHead, { startTs }: Lock): Promise<boolean> {
    const wait = new Wait(this.session);
    for (let found = first; ; found = await readHead(this.session, found.cell)) {
      const lock = lockOf(found.head, startTs);
      if (!lock) return true;
      if (!isOutcome(await this.resolve(found, lock, wait))) return false;
    }
  }

  private ask(cell: Cell, lock: Lock): Promise<Status> {
    const { startTs } = lock;
    const question = {
      startTs,
      primary: lock.primary ? cellNamed(lock.primary) : cell,
      intent: this.intent,
      met: lock,
    };
    if (!lock.primary) return statusOf(this.session, question);
    this.asking ??= new Map();
    const { asking } = this;
    const status = asking.get(startTs) ?? statusOf(this.session, question).finally(() => asking.delete(startTs));
    asking.set(startTs, status);
    return status;
  }
}

export function describeLock(cell: Cell, lock: Pick<Lock, "startTs">): () => string {
  return () => `transaction ${lock.startTs} to unlock ${describeCell(cell)}`;
}
