import { invalid } from "../base/errors.js";
import { Deferred, Latch, type Listener, whenAll } from "../base/listener.js";
import { type Cell, cellOfKey, describeCell, quote } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { readHead, readHeads, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { keyRange } from "../store/key-range.js";
import { ReadSet } from "./read-set.js";
import { Reader, type Version } from "./reader.js";

export type ViewKind =
  | { readonly kind: "transaction"; readonly firstTs: Timestamp | undefined }
  | { readonly kind: "snapshot"; readonly at: Timestamp | undefined };

/** The cells that exist in one stretch of a scan. `edge` is where the stretch ends, unless the scan does too. */
export interface ViewPage {
  readonly cells: { readonly cell: Cell; readonly value: Uint8Array | undefined }[];
  readonly edge: Key | undefined;
}

/** One consistent snapshot of the store. That of a transaction remembers its reads, and can move forward. */
export class View implements Listener<Timestamp> {
  /** The reader for the snapshot, once its timestamp is known, and unless a refresh is under way. */
  current: Reader | undefined;
  /** The last that was current. */
  reader: Reader | undefined;
  readonly reads: ReadSet | undefined;
  /** Heads as they were read, which save a prewrite from reading them again. */
  readonly heads = new CellMap<StoredHead>();
  /** Heads as they were locked at this snapshot, which save a read from going to the store. */
  readonly locked = new CellMap<StoredHead>();
  /** Set once the transaction has writes in the store only: throws if they may have been removed. */
  confirmFlushed: (() => Promise<void>) | undefined;
  /** Counts the requests for a timestamp. A head that was asked for before the last one is too old. */
  stamps = 0;
  /** The reads of a transaction that are under way, and that its next flush must not overtake. */
  calls: Latch | undefined;

  /** In an ordered store, reads that join this batch are made after our timestamp is taken. */
  private generation = -1;
  private waiter: Deferred<Reader> | undefined;

  constructor(
    readonly session: Session,
    private readonly kind: ViewKind,
  ) {
    const { telemetry, tuning } = session.client;
    if (kind.kind === "transaction") {
      this.reads = new ReadSet(tuning.keptReads);
      this.calls = new Latch();
    }
    this.start();
    if (telemetry.isHeard) telemetry.time("begin", this.ready);
  }

  /** Gives the reader that is current, or the next to be. */
  get ready(): Promise<Reader> {
    if (this.current) return Promise.resolve(this.current);
    this.waiter ??= new Deferred();
    return this.waiter.promise;
  }

  /** Whether a read that is sent now will be made after the snapshot's timestamp is taken. */
  get isStamped(): boolean {
    return this.current !== undefined || this.session.client.batcher.generation === this.generation;
  }

  get hasFlushed(): boolean {
    return this.confirmFlushed !== undefined;
  }

  /** The timestamp has come. */
  resolve(ts: Timestamp): void {
    const { session, kind, reader } = this;
    if (reader) this.moveTo(ts, reader).catch((error) => this.reject(error));
    else if (kind.kind === "transaction") {
      this.settle(new Reader(session, ts, { startTs: ts, firstTs: kind.firstTs ?? ts }, "fresh"));
    } else {
      this.settle(
        new Reader(session, checkPast(kind.at ?? ts, ts), undefined, kind.at === undefined ? "fresh" : "past"),
      );
    }
  }

  reject(error: unknown): void {
    this.waiter ??= new Deferred();
    this.waiter.reject(error);
  }

  /** The encoded value. `head` must have been read or written since the snapshot was taken. */
  async read(
    cell: Cell,
    head?: StoredHead | Promise<StoredHead>,
  ): Promise<{ version: Version; value: Uint8Array | undefined }> {
    const { session } = this;
    const reader = this.current ?? (await this.ready);
    const version = await reader.version(await (head ?? readHead(session, cell)), this.hasFlushed);
    if (!version.put) await session.checkSafePoint(reader.ts, () => `read ${describeCell(cell)}`);
    const value = version.put && (await reader.value(version));
    if (this.confirmFlushed) await this.confirmFlushed();
    // A refresh has begun, and it does not know of this read.
    if (this.current !== reader) return this.read(cell);
    this.remember(version);
    return { version, value };
  }

  async page(scan: Scan | ScanRow, withValues: boolean): Promise<ViewPage> {
    const { session } = this;
    const reader = this.current ?? (await this.ready);
    const page = await readHeads(session, scan);
    const versions = await whenAll(page.heads.map((stored) => reader.version(stored, this.hasFlushed)));
    await session.checkSafePoint(reader.ts, () => `scan table ${quote(cellOfKey(keyRange(scan).start).table)}`);

    const present = versions.filter((version) => version.put);
    const kept = withValues ? present.slice(0, countWithin(present, session.client.tuning.pageBytes)) : present;
    const values = withValues ? await whenAll(kept.map((version) => reader.value(version))) : [];
    const edge = kept.length < present.length ? kept.at(-1)?.cell.key : page.edge;
    if (this.confirmFlushed) await this.confirmFlushed();
    if (this.current !== reader) return this.page(scan, withValues);
    for (const version of kept) this.keepHead(version);
    this.reads?.addPage(scan, edge);
    return { cells: kept.map(({ cell }, index) => ({ cell, value: values[index] })), edge };
  }

  /** Moves the snapshot to now, provided that nothing read so far has changed. Reads in flight start again. */
  refresh(): void {
    this.session.client.telemetry.count("refreshes");
    this.current = this.waiter = undefined;
    this.forgetHeads();
    this.start();
  }

  forgetHeads(): void {
    this.heads.clear();
    this.locked.clear();
  }

  /** Counts a read among the `calls` until it ends. */
  track<T>(reading: Promise<T>): Promise<T> {
    const { calls } = this;
    if (!calls) return reading;
    const leave = (): void => calls.leave();
    calls.enter();
    reading.then(leave, leave);
    return reading;
  }

  /** Waits for the `calls` so far, but for none that come later. */
  callsSoFar(): Promise<void> | undefined {
    const ending = this.calls?.emptied();
    if (ending) this.calls = new Latch();
    return ending;
  }

  /** Notes a read that was made with the current reader. */
  remember(stored: StoredHead): void {
    this.reads?.addCell(stored.cell);
    this.keepHead(stored);
  }

  private start(): void {
    const { session } = this;
    session.persist((listener) => {
      const { batcher } = session.client;
      this.stamps++;
      this.generation = batcher.ordered ? batcher.generation : -1;
      session.stamp(listener);
    }, this);
  }

  private async moveTo(ts: Timestamp, from: Reader): Promise<void> {
    const { session, reads } = this;
    if (reads?.isEmpty === false) await reads.validate(new Reader(session, ts, from.owner, "validator"), from.ts);
    this.settle(new Reader(session, ts, from.owner, "fresh"));
  }

  private settle(reader: Reader): void {
    this.reader = this.current = reader;
    this.waiter?.resolve(reader);
  }

  private keepHead(stored: StoredHead): void {
    // A later flush may have replaced this lock, and a locking read would take the head for the present one.
    if (stored.head.lock && stored.head.lock.startTs === this.reader?.owner?.startTs) return;
    if (this.reads && this.heads.size < this.session.client.tuning.keptHeads) this.heads.set(stored);
  }
}

function checkPast(at: Timestamp, now: Timestamp): Timestamp {
  if (at > now) throw invalid(`The timestamp ${at} is in the future: the store has reached ${now}.`);
  return at;
}

/** How many of the versions, and at least one, have long values that fit in `maxBytes` together. */
function countWithin(versions: readonly Version[], maxBytes: number): number {
  let bytes = 0;
  const over = versions.findIndex(({ put }) => {
    bytes += put?.change.kind === "put-long" ? put.change.bytes : 0;
    return bytes > maxBytes;
  });
  return over < 0 ? versions.length : Math.max(over, 1);
}
