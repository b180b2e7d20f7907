import { hasCode, invalid, PercolatorError } from "../base/errors.js";
import { Locks } from "../commit/locks.js";
import { type Precondition, planCommit } from "../commit/plan.js";
import { Committer } from "../commit/two-phase.js";
import type { Cell } from "../encoding/cell.js";
import { databaseClosed } from "../io/client.js";
import type { Holder } from "../io/lease.js";
import { notify } from "../io/notifications.js";
import { backgroundSession, Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { View } from "../read/view.js";
import { rolledBack } from "../resolve/finish.js";
import type { ScanRow } from "../store/contract.js";
import { Buffered, costOf, WriteBuffer } from "./buffer.js";
import { LockingReads } from "./locking-reads.js";
import type { TransactionSettings } from "./options.js";
import { RowDeletes } from "./row-deletes.js";
import { Savepoints } from "./savepoints.js";
import { scanCells } from "./scan.js";

/** How long a failed transaction waits for its locks to go, so that the caller's next one does not meet them. */
const releaseWaitMs = 500;

/** What an attempt after the first takes over. It commits in two phases. */
export interface Rerun {
  readonly firstTs: Timestamp | undefined;
  /** The transaction has its turn at some cells, and must not wait for another. */
  readonly hasTurn: boolean;
}

/** One run of a transaction, in terms of cells and encoded values. */
export class Attempt implements Holder {
  readonly view: View;
  readonly buffer: WriteBuffer;
  readonly locks: Locks;
  /** Only for a commit in two phases, since others may complete an async one. */
  precondition: Precondition | undefined;
  private lockingReads: LockingReads | undefined;
  private savepoints: Savepoints | undefined;
  private weak: Map<string, Cell> | undefined;
  private weakBytes = 0;
  private writes = 0;
  private readonly floorTs: Timestamp;
  private readonly leaseSlot: number;
  /** Locking reads, flushes and row deletes run one at a time, and the commit after them. */
  private queue: Promise<unknown> | undefined;
  private state: "open" | "committing" | "ended" = "open";
  private ending: Promise<unknown> | undefined;

  constructor(
    readonly session: Session,
    private readonly settings: TransactionSettings,
    private readonly rerun?: Rerun,
  ) {
    const { client } = session;
    this.floorTs = client.oracle.highest;
    this.view = new View(session, { kind: "transaction", firstTs: rerun?.firstTs });
    this.buffer = new WriteBuffer(client.tuning.bufferBytes);
    this.locks = new Locks(session, this.view, this);
    session.owner = this;
    this.leaseSlot = client.lease.hold(this);
  }

  get oldestTs(): Timestamp {
    return this.view.reader?.owner?.startTs ?? this.floorTs;
  }

  /** A large one's locks are finished before it returns: they would outlast `close`, and the next would add to them. */
  private get isLarge(): boolean {
    return this.buffer.flushes > 0 || this.buffer.size > this.session.client.tuning.keptHeads;
  }

  interrupt(): void {
    if (this.state === "open") this.doom(databaseClosed());
  }

  /** A commit under way notices at its next step, and knows best what to do about its locks. */
  doom(error: unknown): void {
    if (this.state === "open") this.release(() => error, error);
    else this.session.cancel(() => error);
  }

  /** Throws if the transaction has failed or ended, or has begun to commit. */
  checkOpen(): void {
    this.session.check();
    if (this.state !== "open") throw ended();
  }

  write(cell: Cell, value: Uint8Array | undefined): void {
    this.buffered([this.nextWrite(cell, value)]);
  }

  /** Buffers all of the writes or none. */
  writeAll(changes: readonly Pick<Buffered, "cell" | "value">[]): void {
    this.buffered(changes.map(({ cell, value }) => this.nextWrite(cell, value)));
  }

  notifyWeakly(cell: Cell): void {
    this.weak ??= new Map();
    if (this.weak.has(cell.id)) return;
    const entry = new Buffered(cell, undefined, 0);
    this.buffer.checkRoom([entry], this.weakBytes);
    this.weak.set(cell.id, cell);
    this.weakBytes += costOf(entry);
  }

  deleteRow(row: ScanRow): Promise<void> {
    const { session, view, buffer } = this;
    const order = ++this.writes;
    const erase = (cell: Cell): void => this.buffered([new Buffered(cell, undefined, order)]);
    // Also what is deleted already, since a savepoint may yet undo that.
    for (const { cell } of buffer.within(row)) erase(cell);
    buffer.rowDeletes ??= new RowDeletes();
    buffer.rowDeletes.add(row.row, this.savepoints?.watchScope() ?? (() => false));
    return this.inOrder(async () => {
      for await (const cell of scanCells({ session, view }, row, false, (found) => found.cell)) erase(cell);
      buffer.rowDeletes?.end(row.row);
    });
  }

  get tookLockingRead(): boolean {
    return this.lockingReads !== undefined;
  }

  get locking(): LockingReads {
    this.lockingReads ??= new LockingReads(this.view, this.locks, !this.rerun?.hasTurn, (step) => this.inOrder(step));
    return this.lockingReads;
  }

  flush(): Promise<void> {
    if (this.savepoints?.open) {
      throw invalid(
        "Cannot flush inside a savepoint, since flushed writes cannot be undone. Flush before or after it.",
      );
    }
    const { buffer, locks, view } = this;
    const called = buffer.all();
    const earlierReads = view.callsSoFar();
    return this.inOrder(async () => {
      // They would take what we flush for a write that was made before them.
      if (earlierReads) await earlierReads;
      // Later writes stay in the buffer, where a savepoint can undo them and a row delete can tell their order.
      const writes = called.filter((write) => buffer.get(write.cell) === write);
      if (writes.length === 0) return;
      await this.session.client.telemetry.time("prewrite", locks.place(writes, "hold"));
      await locks.confirm();
      this.session.client.telemetry.count("flushes");
      view.confirmFlushed = () => locks.confirm();
      view.forgetHeads();
      buffer.forget(writes);
    });
  }

  savepoint<T>(fn: () => T | Promise<T>): Promise<T> {
    this.savepoints ??= new Savepoints(this.buffer);
    return this.savepoints.run(fn);
  }

  commit(): Promise<Timestamp | undefined> {
    this.checkOpen();
    this.state = "committing";
    const committing = this.commitOrRelease();
    this.ending = committing;
    return committing;
  }

  /** Harmless at any time. It never throws, and leaves a commit under way to its end. */
  async rollback(cause?: unknown): Promise<void> {
    if (this.state === "open") this.release(ended, cause);
    if (this.ending) await this.released(this.ending);
  }

  private async commitOrRelease(): Promise<Timestamp | undefined> {
    const { session, locks } = this;
    const { client } = session;
    let committer: Committer | undefined;
    client.tasks.enter();
    try {
      if (this.savepoints?.open) throw invalid("A savepoint is still running. Await it before the transaction ends.");
      if (this.queue) await this.queue;
      session.check();
      if (this.buffer.size === 0 && !locks.changes) {
        // With nothing to write, the snapshot was consistent whatever became of our locks.
        if (this.weak) await this.notifyAlone(this.weak);
        const releasing = this.release(ended);
        if (releasing) await this.released(releasing);
        return undefined;
      }
      // A read under way may have yet to find a flushed value that the prewrite replaces, or may need validating.
      if (this.view.hasFlushed || this.settings.isolation === "serializable") await this.view.callsSoFar();
      const plan = planCommit(this, this.settings, this.weak, this.rerun !== undefined);
      committer = new Committer(session, locks, plan);
      const outcome = await committer.commit();
      client.telemetry.count("commits");
      if (plan.mode === "async") client.telemetry.count("asyncCommits");
      const { isLarge } = this;
      this.end(ended);
      const rest = committer.finish(isLarge ? new Session(client) : backgroundSession(client), outcome);
      const finishing = rest && client.background(rest);
      if (isLarge) await finishing;
      return plan.mode === "two-phase" && outcome?.kind === "committed" ? outcome.commitTs : undefined;
    } catch (error) {
      if (committer?.inDoubt) this.end(ended);
      else if (this.state !== "ended") await this.released(this.release(ended, error));
      throw error;
    } finally {
      client.tasks.leave();
    }
  }

  private async notifyAlone(weak: Map<string, Cell>): Promise<void> {
    const { session } = this;
    const { startTs } = (await this.view.ready).owner as { startTs: Timestamp };
    const { observers } = await session.readControl();
    session.client.wake(await notify(session, observers, [...weak.values()], { startTs, primary: undefined }));
  }

  /** A large transaction copies its values, since each would otherwise keep the whole slab that it lies in alive. */
  private nextWrite(cell: Cell, value: Uint8Array | undefined): Buffered {
    return new Buffered(cell, this.isLarge && value ? new Uint8Array(value) : value, ++this.writes);
  }

  private buffered(writes: readonly Buffered[]): void {
    this.buffer.checkRoom(writes, this.weakBytes);
    for (const write of writes) (this.savepoints ?? this.buffer).write(write);
  }

  /** A step that fails may have been done in part, so it dooms the transaction. */
  private inOrder<T>(step: () => Promise<T>): Promise<T> {
    const done = Promise.resolve(this.queue).then(() => {
      this.session.check();
      return step();
    });
    this.queue = done.catch((error) => this.doom(error));
    return done;
  }

  private release(reason: () => unknown, cause?: unknown): Promise<void> | undefined {
    const { client } = this.session;
    if (hasCode(cause, "CONFLICT")) client.telemetry.count("conflicts");
    this.end(reason);
    if (!this.locks.primary) return undefined;
    const steps = Promise.resolve(this.queue);
    const releasing = client.background(
      steps.then(() => this.locks.finish(backgroundSession(client), rolledBack, false)),
    );
    this.ending = releasing;
    return releasing;
  }

  private released(releasing: Promise<unknown> | undefined): Promise<void> | undefined {
    return releasing && this.session.client.whileAnswering(releasing, releaseWaitMs, this.isLarge ? Infinity : 1);
  }

  private end(reason: () => unknown): void {
    this.state = "ended";
    this.session.cancel(reason);
    this.locks.stopBeat();
    this.lockingReads?.turn?.leave();
    this.savepoints?.stopTracking();
    this.session.client.lease.holders.remove(this, this.leaseSlot);
  }
}

function ended(): PercolatorError {
  return new PercolatorError("CLOSED", "The transaction has ended. Await all its reads and writes before it does.");
}
