import { lostLock } from "../contention/conflict.js";
import type { Cell } from "../encoding/cell.js";
import { checkSafePoint } from "../io/control.js";
import { acceptHead, getHead, type StoredHead } from "../io/heads.js";
import type { Identity } from "../io/identity.js";
import type { Session } from "../io/session.js";
import { type Change, Lock, lockOf, type Owner } from "../protocol/head.js";
import { finishOwn, type Outcome, rolledBack } from "../resolve/finish.js";
import { mayBePutBack } from "../resolve/put-back.js";
import type { TransactionName } from "../resolve/transaction-name.js";
import type { Get } from "../store/contract.js";
import { Heartbeat } from "./heartbeat.js";
import { Ledger } from "./ledger.js";

/** The locks of one transaction, from the first prewrite until they are all finished. */
export class Locks {
  /** The first cell that was claimed, for good, whether or not that succeeded. */
  primary: Cell | undefined;
  /** The primary's head as we last left it. */
  primaryHead: StoredHead | undefined;
  /** Some lock is for a put or delete. */
  changes = false;
  /** Counts the rounds of prewrites, so that a cell can be flushed again. */
  sequence = 0;
  /** The observers that have been notified, once they all have. */
  notified: Set<string> | undefined;
  private readonly ledger: Ledger;
  private getPrimary: Get | undefined;
  private heartbeat: Heartbeat | undefined;

  constructor(
    private readonly session: Session,
    private readonly identity: Identity,
  ) {
    this.ledger = new Ledger(session.tuning.keptHeads);
  }

  /** Known once any lock was claimed. */
  get name(): TransactionName {
    return { startTs: (this.identity.owner as Owner).startTs, primary: this.primary as Cell };
  }

  /** Those of a large transaction's earlier rounds are not among them. */
  get recentCells(): Cell[] {
    return this.ledger.recent.values().map(({ cell }) => cell);
  }

  /** Every lock that was claimed may be in place. */
  get mayAllStand(): boolean {
    return this.primary !== undefined && this.ledger.recent.values().every(({ mayHold }) => mayHold);
  }

  holds(cell: Cell): boolean {
    return this.heldHead(cell) !== undefined;
  }

  /** As we left it, which may be long ago. It is forgotten for the older locks of a large transaction. */
  heldHead(cell: Cell): StoredHead | undefined {
    return cell.is(this.primary) ? this.primaryHead : this.ledger.recent.get(cell)?.held;
  }

  beginRound(): void {
    this.sequence++;
    this.ledger.compact();
  }

  /** Makes the lock for a cell. */
  claim(cell: Cell, change: Change, secondaries: readonly Cell[] | undefined): Lock {
    const { runtime, lockTtlMs } = this.session.client;
    const { startTs, firstTs } = this.identity.owner as Owner;
    const { changed } = this.ledger.add(cell, change.kind !== "lock");
    this.changes ||= changed;
    this.primary ??= cell;
    const isPrimary = cell.is(this.primary);
    const [primary, listed] = isPrimary ? [undefined, secondaries] : [this.primary, undefined];
    return new Lock(startTs, firstTs, primary, listed, change, this.sequence, runtime.wallMs(), lockTtlMs);
  }

  /** A swap for the cell's lock is about to be sent. */
  mayHold(cell: Cell): void {
    this.ledger.mayHold(cell);
  }

  placed(held: StoredHead): void {
    this.ledger.placed(held);
    if (!held.cell.is(this.primary)) return;
    this.primaryHead = held;
    if (!this.session.isCancelled) this.heartbeat ??= new Heartbeat(this.session, this.name);
  }

  /** Each lock is then read again before it is finished. */
  forgetHeads(): void {
    this.ledger.forgetHeads();
  }

  /** Throws unless our locks all stood until now. Others remove a secondary only after the primary. */
  async confirm(): Promise<void> {
    if (!this.primary) return;
    const { session } = this;
    const { startTs, primary } = this.name;
    this.getPrimary ??= getHead(primary);
    const held = await acceptHead(session, primary, await session.share(this.getPrimary));
    if (!lockOf(held.head, startTs)) throw lostLock(primary);
    const { buryBelow } = await checkSafePoint(session, startTs, () => "go on with this transaction");
    if (startTs < buryBelow && (await mayBePutBack(session, held, startTs))) throw lostLock(primary);
  }

  stopBeat(): void {
    this.heartbeat?.stop();
    this.heartbeat = undefined;
  }

  /** Every cell that was claimed. One may come more than once. */
  *cells(): Generator<Cell> {
    for (const group of this.ledger.groups(this.session.tuning.groupCells)) for (const { cell } of group) yield cell;
  }

  /** The cells that are put or deleted, some at a time. A cell may come more than once. */
  *changedCells(): Generator<Cell[]> {
    for (const group of this.ledger.groups(this.session.tuning.groupCells)) {
      yield group.filter(({ changed }) => changed).map(({ cell }) => cell);
    }
  }

  /** This client's workers would only meet the locks before then. */
  wakeWhenFinished(observerIds: Set<string>): void {
    this.notified = observerIds;
  }

  /** Carries out the outcome that the primary has had. */
  async commitSecondaries(session: Session, outcome: Outcome): Promise<void> {
    try {
      await session.telemetry.time("secondaries", this.finish(session, outcome, this.primary));
    } finally {
      if (this.notified) session.client.wake(this.notified);
    }
  }

  /** For a transaction that has not committed, and never will. */
  release(session: Session): Promise<void> {
    return this.finish(session, rolledBack, undefined);
  }

  private async finish(session: Session, outcome: Outcome, except: Cell | undefined): Promise<void> {
    this.stopBeat();
    for (const group of this.ledger.groups(session.tuning.groupCells)) {
      const standing = group.filter(({ cell, mayHold }) => mayHold && !cell.is(except));
      await Promise.all(standing.map(({ cell, held }) => finishOwn(session, cell, held, this.name.startTs, outcome)));
    }
  }
}
