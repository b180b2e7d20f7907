import { hasCode, ignore, invalid, PercolatorError } from "../base/errors.js";
import { afterTick } from "../base/runtime.js";
import type { Expiry } from "../commit/work.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import type { StoredIndex } from "../encoding/index-cells.js";
import { Upkeep } from "../entries/upkeep.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Source } from "../read/view.js";
import type { ScanRow } from "../store/contract.js";
import { Buffered, costOf, WriteBuffer } from "./buffer.js";
import { Calls } from "./calls.js";
import { checkNotNested } from "./nesting.js";
import { OwnEntries } from "./own-entries.js";
import { RowDeletes } from "./row-deletes.js";
import { Savepoints } from "./savepoints.js";
import { scanCells } from "./scan.js";
import { Strays } from "./strays.js";

/** The function's other calls may go on until it hears of the failure. */
const maxHeldBackMs = 1000;

/** What one run of a transaction's function does, in terms of cells and encoded values, until it is committed. */
export abstract class Draft {
  abstract readonly view: Source;
  readonly buffer: WriteBuffer;
  readonly upkeep: Upkeep;
  readonly calls: Calls = new Calls(this);
  /** The conflict that ended it, whatever its function made of that. */
  conflict: PercolatorError | undefined;
  /** How many more of its calls may throw that conflict. A function that retries them would never end, and so never rerun. */
  conflictsLeft = Infinity;
  /** It has called `getForUpdate` or `flush`. */
  takesLocks = false;
  /** It has given out an iterator, which may be feeding a stream. */
  hasIterator = false;
  /** Some call outlasted its function, in this run or an earlier one. A group may answer it too soon to tell. */
  hadStrayCalls = false;
  /** Its buffer holds the entries of indexes too, as that of a group does. */
  protected hasEntries = false;
  private entries: Map<string, OwnEntries> | undefined;
  private weak: Map<string, Cell> | undefined;
  private weakBytes = 0;
  private writes = 0;
  private savepoints: Savepoints | undefined;
  /** Locking reads, flushes and row deletes run one at a time. */
  private queue: Promise<unknown> | undefined;
  /** Since then, only calls that were not awaited go on. */
  private hasReturned = false;
  protected isClosed = false;
  private strays: Strays | undefined;
  /** The first failure of a call that the function has not heard of yet. */
  private heldBack: { readonly error: unknown; readonly until: Promise<void> } | undefined;

  constructor(readonly session: Session) {
    this.buffer = new WriteBuffer(session.tuning.bufferBytes);
    this.upkeep = new Upkeep(session);
    session.belongTo(this);
  }

  /** Locks the cell, and gives its newest value. */
  abstract readForUpdate(cell: Cell): Promise<Uint8Array | undefined>;
  abstract flush(): Promise<void>;
  /** Ends it, since `doom` was called. */
  protected abstract fail(error: unknown): void;

  get weakCells(): Cell[] {
    return this.weak ? [...this.weak.values()] : [];
  }

  get weakCount(): number {
    return this.weak?.size ?? 0;
  }

  protected get hasWrites(): boolean {
    const { buffer } = this;
    return buffer.size + buffer.flushes + this.weakCount > 0 || buffer.rowDeletes !== undefined;
  }

  /** Nothing of it will be committed, or it has ended. */
  protected get isOver(): boolean {
    return this.session.isCancelled;
  }

  /** A large one copies its values, since each would otherwise keep the whole slab that it lies in alive. */
  protected get isLarge(): boolean {
    return this.buffer.flushes > 0 || this.buffer.size > this.session.tuning.keptHeads;
  }

  protected get isInSavepoint(): boolean {
    return (this.savepoints?.open.size ?? 0) > 0;
  }

  doom(error: unknown): void {
    if (isRerunnable(error) && !this.session.isCancelled) this.conflict = error;
    this.fail(error);
  }

  /**
   * After a conflict the snapshot is of no more use. After the function, nobody is left to make up for a failure. So any
   * other is held back until the function can only be waiting for it: if that returns instead, it never awaited the call.
   */
  callFailed(error: unknown): Promise<void> | undefined {
    // A run that has ended otherwise, as by the closing of its database, is not run again for a later conflict.
    if (isRerunnable(error) && !this.conflict) this.session.check();
    if (isRerunnable(error)) this.doom(error);
    else this.refused(error);
    if (this.hasReturned || this.session.isCancelled || this.isLeftOver) return undefined;
    this.heldBack ??= { error, until: this.holdBack() };
    return this.heldBack.until;
  }

  /** A user's call has thrown. If the function has returned, the work that made the call was not awaited. */
  refused(error: unknown): void {
    if (this.hasReturned && !this.isClosed && !this.isLeftOver) this.doom(error);
  }

  /** Checks and buffers a user's write. */
  tryWrite(write: () => void): void {
    this.checkOpen();
    try {
      write();
    } catch (error) {
      this.refused(error);
      throw error;
    }
  }

  /** The user's function has returned. */
  returned(): void {
    this.hasReturned = true;
    if (this.heldBack) this.doom(this.heldBack.error);
  }

  /** Throws if the transaction has failed or ended, or the caller's savepoint has failed. */
  checkOpen(): void {
    if (this.conflict && this.conflictsLeft-- <= 0) throw retriedInside(this.conflict);
    this.session.check();
    if (this.isClosed) throw ended();
    this.checkNotLeftOver();
  }

  /** Such a call is not just ignored, since a queue may have started the job of a task outside the savepoint from one inside it. */
  checkNotLeftOver(): void {
    if (this.isLeftOver) throw leftOver();
  }

  write(cell: Cell, value: Uint8Array | undefined, expiry?: Expiry): void {
    this.buffered([this.nextWrite(cell, value, expiry)]);
  }

  /** For the library's own, which are no sign of a missing await. */
  writeAfterReturn(cell: Cell, value: Uint8Array): void {
    this.buffered([new Buffered(cell, this.toKeep(value), ++this.writes)]);
  }

  /** Buffers all of the writes or none. */
  writeAll(changes: readonly Pick<Buffered, "cell" | "value">[], expiry?: Expiry): void {
    this.buffered(changes.map(({ cell, value }) => this.nextWrite(cell, value, expiry)));
  }

  /** Takes over what another has written. It heeds no limit, since a refusal would leave it with only a part. */
  absorb(other: Draft): void {
    for (const { cell, value, expiry } of other.buffer.all())
      this.buffer.write(new Buffered(cell, value, ++this.writes, undefined, expiry));
    for (const cell of other.weakCells) {
      this.weak ??= new Map();
      this.weak.set(cell.id, cell);
    }
    this.upkeep.absorb(other.upkeep);
    this.hasEntries = true;
  }

  /** For a reader of the index. */
  ownEntries(index: StoredIndex): OwnEntries {
    const { buffer, upkeep } = this;
    const all = this.entries ?? new Map<string, OwnEntries>();
    this.entries = all;
    buffer.onChange ??= (cell) => {
      for (const each of all.values()) each.changed(cell);
    };
    upkeep.read(index);
    if (!all.get(index.id)?.isCurrent) all.set(index.id, new OwnEntries(index, buffer, upkeep.waitingRows(index)));
    return all.get(index.id) as OwnEntries;
  }

  notifyWeakly(cell: Cell): void {
    this.checkAwaited(() => describeCell(cell));
    this.weak ??= new Map();
    if (this.weak.has(cell.id)) return;
    const entry = new Buffered(cell, undefined, 0);
    this.buffer.checkRoom([entry], this.weakBytes);
    this.weak.set(cell.id, cell);
    this.weakBytes += costOf(entry);
  }

  deleteRow(row: ScanRow): Promise<void> {
    const { session, view, buffer } = this;
    this.checkAwaited(() => "a row");
    const order = ++this.writes;
    const rowDelete = { row, origin: this.savepoints?.current };
    const erase = (cell: Cell): void => this.buffered([new Buffered(cell, undefined, order, rowDelete.origin)]);
    // Also what is deleted already, since a savepoint may yet undo that.
    for (const { cell } of buffer.within(row)) erase(cell);
    buffer.rowDeletes ??= new RowDeletes();
    buffer.rowDeletes.add(rowDelete);
    this.savepoints?.noteWrite(rowDelete.origin);
    return this.inOrder(async () => {
      const cells: Cell[] = [];
      for await (const cell of scanCells({ session, view }, row, false, (found) => found.cell)) {
        if (cells.push(cell) > session.tuning.keptHeads) return this.keepRowDelete();
      }
      for (const cell of cells) erase(cell);
      buffer.rowDeletes?.end(rowDelete);
    });
  }

  /** Runs work that makes calls of its own. A failure takes all such work along, and the function awaits none after the first. */
  task<T>(work: () => Promise<T>): Promise<T> {
    const origin = this.savepoints?.current;
    let hasBegun = false;
    const run = async (): Promise<T> => {
      this.checkOpen();
      const begun = work();
      hasBegun = true;
      return begun;
    };
    const running: Promise<T> = run().catch((error) => {
      if (this.conflict || origin?.isUndone || (hasBegun && this.isOver)) running.catch(ignore);
      throw error;
    });
    return running;
  }

  savepoint<T>(fn: () => T | Promise<T>): Promise<T> {
    this.savepoints ??= new Savepoints(this.session, this.buffer);
    return this.savepoints.run(fn);
  }

  /**
   * The function has returned. Waits for the calls that it did not await, and for all that follows from them: a write
   * among that is part of work which would otherwise commit in half.
   */
  async close(): Promise<void> {
    const { session } = this;
    this.checkNoSavepointRuns();
    this.returned();
    const { answered } = this.calls;
    await session.client.batcher.afterPromises();
    if (this.hasIterator || this.mayHaveStrays(answered)) await this.awaitStrays(answered);
    this.strays?.failIfWritten();
    this.isClosed = true;
    session.check();
    this.checkNoSavepointRuns();
    this.savepoints?.checkNothingLeaked();
  }

  /** Node's streams take many turns of `nextTick` between two calls. */
  protected afterStreams(): Promise<void> {
    return afterTick(this.session.runtime);
  }

  /** A row has too many columns for the buffer, so its delete stands until a flush or the commit locks them. */
  protected keepRowDelete(): void {}

  /** A step that fails may have been done in part, so it dooms the transaction. */
  protected inOrder<T>(step: () => Promise<T>): Promise<T> {
    const done = Promise.resolve(this.queue).then(() => {
      this.session.check();
      return step();
    });
    this.queue = done.catch((error) => this.doom(error));
    return done;
  }

  /** Resolves when no step is under way. */
  async afterSteps(): Promise<void> {
    await this.queue?.catch(ignore);
  }

  protected end(reason: () => unknown): void {
    this.session.cancel(reason);
    this.savepoints?.stopTracking();
    this.strays?.end();
  }

  private async holdBack(): Promise<void> {
    const { session, calls } = this;
    const idle = async (): Promise<void> => {
      do {
        await calls.none();
        await session.client.batcher.afterPromises();
      } while (calls.none());
    };
    await session.guard(idle(), { limitMs: maxHeldBackMs, late: ignore }).catch(ignore);
    this.heldBack = undefined;
  }

  private nextWrite(cell: Cell, value: Uint8Array | undefined, expiry: Expiry | undefined): Buffered {
    this.checkAwaited(() => describeCell(cell));
    checkNotNested(this.session, cell);
    const origin = this.savepoints?.current;
    this.savepoints?.noteWrite(origin);
    return new Buffered(cell, value && this.toKeep(value), ++this.writes, origin, expiry);
  }

  private toKeep(value: Uint8Array): Uint8Array {
    return this.isLarge ? new Uint8Array(value) : value;
  }

  /** The calling task was left running by a failed savepoint. Nobody can await it, and it writes nothing. */
  private get isLeftOver(): boolean {
    return this.savepoints?.current?.isUndone ?? false;
  }

  private checkNoSavepointRuns(): void {
    if (this.isInSavepoint) throw invalid("A savepoint is still running. Await it before the transaction ends.");
  }

  private checkAwaited(what: () => string): void {
    if (!this.hasReturned) return;
    if (this.isLeftOver) return;
    this.strays ??= new Strays(this.session);
    this.strays.wrote(what);
  }

  /** Of its calls, `answered` had ended when the function returned. */
  private mayHaveStrays(answered: number): boolean {
    this.hadStrayCalls ||= this.calls.answered > answered || this.calls.none() !== undefined;
    return this.hadStrayCalls;
  }

  private async awaitStrays(answered: number): Promise<void> {
    const wait = new Wait(this.session);
    do {
      if (this.mayHaveStrays(answered) && this.hasWrites && !this.isOver) {
        this.strays ??= new Strays(this.session);
        this.strays.watch();
      }
      wait.lostRace(() => "calls that the transaction's function did not await");
      await this.calls.none();
      await this.afterStreams();
    } while (this.calls.none());
    this.mayHaveStrays(answered);
  }

  private buffered(writes: readonly Buffered[]): void {
    this.buffer.checkRoom(writes, this.weakBytes);
    for (const write of writes) (this.savepoints ?? this.buffer).write(write);
  }
}

export function isRerunnable(error: unknown): error is PercolatorError {
  return hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD");
}

export function ended(): PercolatorError {
  return new PercolatorError("CLOSED", "The transaction has ended. Await all its reads and writes before it does.");
}

function retriedInside(cause: PercolatorError): PercolatorError {
  const message =
    "This run has met a conflict, and no call can succeed in it. Once its function ends, it is run again.";
  return new PercolatorError("CLOSED", message, { cause });
}

function leftOver(): PercolatorError {
  const fault = "The call comes from a task that was started inside a savepoint that has failed";
  return new PercolatorError("CLOSED", `${fault}. Await such tasks in it, and share no queue of jobs with it.`);
}
