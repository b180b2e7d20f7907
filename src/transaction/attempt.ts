import { hasCode, ignore, invalid, PercolatorError } from "../base/errors.js";
import { databaseClosed } from "../client/client.js";
import type { Holder } from "../client/lease.js";
import { backgroundSession, Session } from "../client/session.js";
import type { Cell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import type { ScanRow } from "../store/contract.js";
import { type Buffered, costOf, WriteBuffer } from "./buffer.js";
import { type CommitPlan, Committer } from "./committer.js";
import { rolledBack } from "./finish.js";
import { LockingReads } from "./locking-reads.js";
import { Locks } from "./locks.js";
import { notify } from "./notifications.js";
import type { TransactionSettings } from "./options.js";
import { Reader } from "./read.js";
import { Savepoints } from "./savepoints.js";
import { scanCells } from "./scan.js";
import { View } from "./view.js";

/** How long a failed transaction waits for its locks to go, so that the caller's next one does not meet them. */
const releaseWaitMs = 500;
/** The primary of an async commit lists the other cells. */
const asyncKeyLength = 16_384;

/** One run of a transaction, in terms of cells and encoded values. */
export class Attempt implements Holder {
  readonly view: View;
  readonly buffer: WriteBuffer;
  readonly locks: Locks;
  private lockingReads: LockingReads | undefined;
  private savepoints: Savepoints | undefined;
  private weak: Map<string, Cell> | undefined;
  private weakBytes = 0;
  private writes = 0;
  private readonly floorTs: Timestamp;
  private readonly letGo: () => void;
  /** Locking reads, flushes and row deletes run one at a time, and the commit after them. */
  private queue: Promise<unknown> | undefined;
  private state: "open" | "committing" | "ended" = "open";
  private ending: Promise<unknown> | undefined;

  constructor(
    readonly session: Session,
    private readonly settings: TransactionSettings,
    firstTs?: Timestamp,
  ) {
    const { client } = session;
    this.floorTs = client.oracle.highest;
    this.view = new View(session, { kind: "transaction", firstTs });
    this.buffer = new WriteBuffer(client.tuning.bufferBytes);
    this.locks = new Locks(session, this.view, (error) => this.doom(error));
    session.onAborted = (error) => this.doom(error);
    this.letGo = client.lease.hold(this);
  }

  get oldestTs(): Timestamp {
    return this.view.reader?.owner?.startTs ?? this.floorTs;
  }

  /** Its locks are finished before it returns: they would outlast `close`, and the next would pile its own on top. */
  private get isLarge(): boolean {
    return this.buffer.flushes > 0 || this.buffer.size > this.session.client.tuning.keptHeads;
  }

  interrupt(): void {
    if (this.state === "open") this.doom(databaseClosed());
  }

  /** Throws if the transaction has failed or ended, or has begun to commit. */
  checkOpen(): void {
    this.session.check();
    if (this.state !== "open") throw ended();
  }

  /** Buffers all of the writes or none. */
  write(changes: readonly Pick<Buffered, "cell" | "value">[]): void {
    const writes = changes.map(({ cell, value }) => ({ cell, value, order: ++this.writes }));
    this.buffer.checkRoom(writes, this.weakBytes);
    for (const write of writes) {
      if (this.savepoints) this.savepoints.write(write);
      else this.buffer.set(write.cell, write);
    }
  }

  notifyWeakly(cell: Cell): void {
    this.weak ??= new Map();
    if (this.weak.has(cell.id)) return;
    const entry = { cell, value: undefined, order: 0 };
    this.buffer.checkRoom([entry], this.weakBytes);
    this.weak.set(cell.id, cell);
    this.weakBytes += costOf(entry);
  }

  deleteRow(row: ScanRow): Promise<void> {
    const calledAt = this.writes;
    return this.inOrder(async () => {
      for await (const cell of scanCells(this, row, false, (found) => found.cell)) {
        // A write that the caller made after this call, without awaiting it, comes after it.
        if ((this.buffer.get(cell)?.order ?? 0) <= calledAt) this.write([{ cell, value: undefined }]);
      }
    });
  }

  get locking(): LockingReads {
    this.lockingReads ??= new LockingReads(this.session, this.view, this.locks, (step) => this.inOrder(step));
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
    return this.inOrder(async () => {
      // Later writes stay in the buffer, where a savepoint can undo them and a row delete can tell their order.
      const writes = called.filter((write) => buffer.get(write.cell) === write);
      if (writes.length === 0) return;
      await this.session.client.telemetry.time("prewrite", locks.place(writes, "hold"));
      await locks.confirm();
      this.session.client.telemetry.count("flushes");
      view.confirmFlushed = () => locks.confirm();
      view.heads.clear();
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
    const { client } = this.session;
    const committing = this.commitOrRelease();
    this.ending = client.background(committing.catch(ignore));
    return committing;
  }

  /** Harmless at any time. It never throws, and leaves a commit under way to its end. */
  async rollback(): Promise<void> {
    if (this.state === "open") this.release(ended);
    if (this.ending) await this.released(this.ending);
  }

  private async commitOrRelease(): Promise<Timestamp | undefined> {
    const { session, locks } = this;
    const { client } = session;
    let committer: Committer | undefined;
    try {
      if (this.savepoints?.open) throw invalid("A savepoint is still running. Await it before the transaction ends.");
      if (this.queue) await this.queue;
      session.check();
      if (this.buffer.size === 0 && !locks.changes) return void (await this.commitNothing());
      const plan = this.plan();
      committer = new Committer(session, locks, plan);
      const outcome = await committer.commit();
      client.telemetry.count("commits");
      if (plan.mode === "async") client.telemetry.count("asyncCommits");
      const { isLarge } = this;
      this.end(ended);
      const finishing = client.background(
        committer.finish(isLarge ? new Session(client) : backgroundSession(client), outcome),
      );
      if (isLarge) await finishing;
      return plan.mode === "two-phase" && outcome?.kind === "committed" ? outcome.commitTs : undefined;
    } catch (error) {
      if (committer?.inDoubt) this.end(ended);
      else if (this.state !== "ended") await this.released(this.release(ended, error));
      throw error;
    }
  }

  /** With nothing to write, the snapshot was consistent whatever became of our locks. */
  private async commitNothing(): Promise<void> {
    const { session } = this;
    if (this.weak) {
      const { startTs } = (await this.view.ready).owner as { startTs: Timestamp };
      const { observers } = await session.readControl();
      const ids = await notify(session, observers, [...this.weak.values()], { startTs, primary: undefined });
      session.client.wake(ids);
    }
    await this.released(this.release(ended));
  }

  private plan(): CommitPlan {
    const { session, settings, view, buffer, locks } = this;
    const mutations = buffer.all();
    const isSerializable = settings.isolation === "serializable";
    const mayBeAsync =
      settings.commit === "async" &&
      !(isSerializable || locks.primary || this.weak) &&
      mutations.length <= session.client.tuning.asyncCells &&
      mutations.reduce((length, { cell }) => length + cell.id.length, 0) <= asyncKeyLength;
    const validate = async (commitTs: Timestamp): Promise<void> => {
      const { ts, owner } = await view.ready;
      await view.reads?.validate(new Reader(session, commitTs, owner, "validator"), ts, (cell) => locks.holds(cell));
    };
    return {
      mutations,
      weak: [...(this.weak?.values() ?? [])],
      mode: mayBeAsync ? "async" : "two-phase",
      validate: isSerializable ? validate : undefined,
      timeoutMs: settings.timeoutMs,
    };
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

  /** A commit under way notices at its next step, and knows best what to do about its locks. */
  private doom(error: unknown): void {
    if (this.state === "open") this.release(() => error, error);
    else this.session.cancel(() => error);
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
    this.letGo();
  }
}

function ended(): PercolatorError {
  return new PercolatorError("CLOSED", "The transaction has ended. Await all its reads and writes before it does.");
}
