import { hasCode, invalid } from "../base/errors.js";
import { dated } from "../commit/dating.js";
import { Locks } from "../commit/locks.js";
import { type CommitMode, commit } from "../commit/plan.js";
import { lockCells } from "../commit/prewrite.js";
import type { Precondition } from "../commit/work.js";
import { conflict } from "../contention/conflict.js";
import { reservationsOf } from "../contention/reservations.js";
import { type Turns, turnsOf } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import type { OrderedWrite } from "../entries/computed.js";
import { databaseClosed } from "../io/client.js";
import { raiseFormat, readControl } from "../io/control.js";
import { Identity } from "../io/identity.js";
import type { Holder } from "../io/lease.js";
import { notify } from "../io/notifications.js";
import { paceOf } from "../io/pace.js";
import { backgroundSession, Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { type HorizonSource, View } from "../read/view.js";
import type { Buffered } from "./buffer.js";
import { Draft, ended } from "./draft.js";
import { LockingReads } from "./locking-reads.js";
import { checkNoneNested, checkNotNested, noteBegin, noteCommit } from "./nesting.js";
import type { TransactionSettings } from "./options.js";
import type { RowDelete } from "./row-deletes.js";
import { scanCells } from "./scan.js";

/** How long a failed transaction waits for its locks to go, so that the caller's next one does not meet them. */
const releaseWaitMs = 500;

export interface Start {
  /**
   * A `light` attempt writes nothing to the store until it commits or has lived a while, at the risk of a needless
   * rerun. A `firm` one takes a name and a lease at once. The `last` is firm, and nothing will run it again.
   */
  readonly kind: "light" | "firm" | "last";
  /** Of the transaction's first attempt, if this is a rerun, or of the one that it is nested in. */
  readonly firstTs?: Timestamp | undefined;
  /** The transaction has its turn at some cells, or a reservation, and so must not wait for a turn. */
  readonly hasTurn?: boolean;
  /** The default is the client's. */
  readonly turns?: Turns | undefined;
  /** It cannot afford a rerun, and so does not give up its locks for another's reservation. Default true. */
  readonly isPressed?: boolean;
  readonly horizon?: HorizonSource;
}

/** One run of a transaction on a snapshot of its own, from its beginning until its locks are finished. */
export class Attempt extends Draft implements Holder {
  readonly identity: Identity;
  readonly view: View;
  readonly locks: Locks;
  readonly briefSinceMs: number | undefined;
  private precondition: Precondition | undefined;
  private lockingReads: LockingReads | undefined;
  private readonly number = noteBegin();
  private readonly floorTs: Timestamp;
  private readonly leaseSlot: number;
  private state: "open" | "committing" | "ended" = "open";
  private ending: Promise<unknown> | undefined;

  constructor(
    session: Session,
    private readonly settings: TransactionSettings,
    private readonly start: Start,
  ) {
    super(session);
    const { client } = session;
    const isLight = start.kind === "light" && client.oracle.names !== undefined;
    this.floorTs = client.oracle.highest;
    this.briefSinceMs = isLight ? client.runtime.elapsedMs() : undefined;
    this.identity = new Identity(session, start.firstTs);
    this.view = new View(
      session,
      {
        kind: "transaction",
        identity: this.identity,
        timestamp: isLight ? "shared" : "unique",
      },
      start.horizon,
    );
    if (this.view.reads) this.view.reads.indexes = this.upkeep;
    this.locks = new Locks(session, this.identity);
    this.leaseSlot = client.lease.hold(this);
    reservationsOf(client).anticipate();
  }

  get oldestTs(): Timestamp {
    return Math.min(this.view.reader?.ts ?? this.floorTs, this.identity.owner?.startTs ?? Infinity);
  }

  get isPressed(): boolean {
    return this.start.isPressed ?? true;
  }

  interrupt(): void {
    if (this.state === "open") this.doom(databaseClosed());
  }

  /** Its user can no longer end it. */
  forgotten(): void {
    this.calls.afterLast(() => {
      if (this.state === "open" && this.hasWrites)
        this.session.client.report(
          invalid("A db.begin() was dropped with no commit or rollback, and its writes with it."),
        );
      return this.rollback();
    });
  }

  commitOnlyIf(precondition: Precondition): void {
    this.precondition = precondition;
  }

  /** Locks cells for a rerun, before its function runs. */
  lockAhead(cells: readonly Cell[]): Promise<void> {
    return this.inOrder(() => this.locking.lock(cells));
  }

  /** For one that will not commit. It reads what its index entries would need, so that a group can fetch that for all at once. */
  rehearseEntries(): Promise<unknown> | undefined {
    const adding = this.upkeep.withEntries(this.view, this.buffer.all(), "commit");
    if (!(adding instanceof Promise)) return undefined;
    return adding.catch((error) => hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED") || Promise.reject(error));
  }

  readForUpdate(cell: Cell): Promise<Uint8Array | undefined> {
    checkNotNested(this.session, cell);
    this.beginLocking();
    return this.locking.read(cell, this.buffer.seen(cell));
  }

  flush(): Promise<void> {
    if (this.isInSavepoint)
      throw invalid(
        "Cannot flush inside a savepoint, since flushed writes cannot be undone. Flush before or after it.",
      );
    this.beginLocking();
    const { buffer } = this;
    const called = buffer.all();
    const rowDeletes = buffer.rowDeletes?.all() ?? [];
    const earlierCalls = this.calls.soFar();
    return this.inOrder(async () => {
      // They would take what we flush for a write that was made before them.
      await earlierCalls;
      await this.flushRowDeletes(rowDeletes);
      // Later writes stay in the buffer, where a savepoint can undo them and a row delete can tell their order.
      const writes = called.filter((write) => buffer.get(write.cell) === write);
      if (writes.length === 0) return;
      await this.session.telemetry.time("prewrite", this.lockWithEntries(writes));
      await this.flushed(writes);
    });
  }

  commit(): Promise<Timestamp | undefined> {
    this.session.check();
    if (this.state !== "open") throw ended();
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

  /** A commit under way notices at its next step, and knows best what to do about its locks. */
  protected fail(error: unknown): void {
    if (this.state === "open") this.release(() => error, error);
    else this.session.cancel(() => error);
  }

  /** Locks the columns of rows that were too wide for the buffer, some at a time. Buffered writes go on top later. */
  private async flushRowDeletes(rowDeletes: readonly RowDelete[]): Promise<void> {
    const { session, view, buffer } = this;
    for (const rowDelete of rowDeletes) {
      if (!buffer.rowDeletes?.stands(rowDelete)) continue;
      const deletes: OrderedWrite[] = [];
      for await (const { cell } of scanCells({ session, view }, rowDelete.row, false, (found) => found)) {
        if (deletes.push({ cell, value: undefined, order: 0 }) === session.tuning.groupCells)
          await this.lockWithEntries(deletes.splice(0));
      }
      await this.lockWithEntries(deletes);
      await this.flushed([], rowDelete);
    }
  }

  private async lockWithEntries(writes: readonly OrderedWrite[]): Promise<void> {
    const adding = this.upkeep.withEntries(this.view, writes, "flush");
    const all = adding instanceof Promise ? await adding : adding;
    checkNoneNested(this.session, all, this.number);
    await reservationsOf(this.session.client).holdBack(this, all);
    const dating = dated(this.session, all);
    await lockCells(this, dating ? await dating : all);
  }

  /** From now on, reads find these in the store. */
  private async flushed(writes: readonly Buffered[], rowDelete?: RowDelete): Promise<void> {
    const { buffer, locks, view } = this;
    await locks.confirm();
    this.session.telemetry.count("flushes");
    view.flushed(() => locks.confirm());
    buffer.forget(writes);
    if (rowDelete) buffer.rowDeletes?.end(rowDelete);
  }

  private get locking(): LockingReads {
    const { hasTurn, turns = turnsOf(this.session.client) } = this.start;
    this.lockingReads ??= new LockingReads(this, hasTurn ? undefined : turns, (step) => this.inOrder(step));
    return this.lockingReads;
  }

  /** Its own locks must stay however long it takes, and those that were taken ahead for it must not. */
  private beginLocking(): void {
    const ahead = this.takesLocks || this.start.kind === "last" ? undefined : this.locks.primary;
    this.takesLocks = true;
    if (ahead) this.doom(conflict(ahead, "was locked for a rerun that turned out to take locks of its own"));
    this.session.check();
  }

  private async commitOrRelease(): Promise<Timestamp | undefined> {
    const { client } = this.session;
    client.tasks.enter();
    try {
      if (!this.isClosed) await this.close();
      if (this.buffer.rowDeletes) await this.flushRowDeletes(this.buffer.rowDeletes.all());
      return await (this.buffer.size > 0 || this.locks.changes ? this.commitWrites() : this.commitNothing());
    } catch (error) {
      if (hasCode(error, "COMMIT_UNKNOWN")) this.end(ended);
      else if (this.state !== "ended") await this.released(this.release(ended, error));
      throw error;
    } finally {
      client.tasks.leave();
    }
  }

  private async commitWrites(): Promise<Timestamp | undefined> {
    const { session, identity, view, locks, precondition, isLarge } = this;
    const { client } = session;
    const { isolation, timeoutMs } = this.settings;
    const { upkeep, weakCells: weak } = this;
    const writes = this.buffer.all();
    const adding = this.hasEntries ? writes : upkeep.withEntries(view, writes, "commit", (cells) => view.expect(cells));
    const mutations = adding instanceof Promise ? await adding : adding;
    // A group's members have each checked their own, in their own async context.
    if (!this.hasEntries) checkNoneNested(session, mutations, this.number);
    const isSerializable = isolation === "serializable" || upkeep.needsValidation(view.reader?.ts ?? 0);
    const changed = (): Iterable<Cell[]> => (locks.primary ? locks.changedCells() : [writes.map(({ cell }) => cell)]);
    const checkIndexes: Precondition = (control) => upkeep.check(control, changed);
    const work = {
      session,
      identity,
      view,
      locks,
      isPressed: this.isPressed,
      mutations,
      weak,
      isSerializable,
      precondition,
      checkIndexes,
      timeoutMs,
    };
    const { commitTs, finish } = await commit(work, this.mode);
    client.telemetry.count("commits");
    client.lease.noteCommit();
    noteCommit(this.number);
    this.end(ended);
    const finishing = finish && client.background(finish(isLarge ? new Session(client) : backgroundSession(client)));
    // A large one's locks would outlast `close`, and the next would add to them.
    if (isLarge) await finishing;
    const pause = paceOf(client).after(mutations.length);
    if (pause) await pause;
    return commitTs;
  }

  /** Only a first run is async. It is firm, since whoever recovers it checks its name alone against collection. */
  private get mode(): CommitMode {
    const { commit: wanted } = this.settings;
    return wanted === "async" && (this.start.firstTs !== undefined || this.start.kind === "light")
      ? "two-phase"
      : wanted;
  }

  /** With nothing to write, the snapshot was consistent whatever became of our locks. */
  private async commitNothing(): Promise<undefined> {
    const { session, weakCells } = this;
    if (weakCells.length > 0) {
      await this.view.ready;
      await raiseFormat(session);
      // Not its name, which may be old: an export goes by this to tell whether it came before the snapshot.
      const [startTs, { observers }] = await Promise.all([session.timestamp(), readControl(session)]);
      session.client.wake(await notify(session, observers, weakCells, { startTs, primary: undefined }));
    }
    const releasing = this.release(ended);
    if (releasing) await this.released(releasing);
  }

  private release(reason: () => unknown, cause?: unknown): Promise<void> | undefined {
    const { client } = this.session;
    if (hasCode(cause, "CONFLICT")) client.telemetry.count("conflicts");
    this.end(reason);
    if (!this.locks.primary) return undefined;
    const releasing = client.background(this.afterSteps().then(() => this.locks.release(backgroundSession(client))));
    // A prewrite that was still on its way may land after the release has looked at its cell.
    const { cutOff } = this.session;
    if (cutOff)
      void client.background(
        Promise.all([releasing, cutOff]).then(() => this.locks.release(backgroundSession(client))),
      );
    this.ending = releasing;
    return releasing;
  }

  private released(releasing: Promise<unknown> | undefined): Promise<unknown> | undefined {
    return releasing && this.session.client.whileAnswering(releasing, releaseWaitMs, this.isLarge ? Infinity : 1);
  }

  protected override end(reason: () => unknown): void {
    super.end(reason);
    this.state = "ended";
    this.locks.stopBeat();
    this.lockingReads?.leaveTurn();
    this.session.client.lease.holders.remove(this, this.leaseSlot);
  }
}
