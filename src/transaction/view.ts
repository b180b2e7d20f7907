import { ignore, invalid } from "../base/errors.js";
import { acceptHead, getHead, readHead, readHeads, type StoredHead } from "../client/heads.js";
import type { Session } from "../client/session.js";
import { Wait } from "../client/wait.js";
import { type Cell, cellOfKey, describeCell, quote } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow, StoredRecord } from "../store/contract.js";
import { keyRange } from "../store/key-range.js";
import { Reader, type Version } from "./read.js";
import { ReadSet } from "./read-set.js";

export type ViewKind =
  | { readonly kind: "transaction"; readonly firstTs: Timestamp | undefined }
  | { readonly kind: "snapshot"; readonly at: Timestamp | undefined };

/** The cells that exist in one stretch of a scan. `edge` is where the stretch ends, unless the scan does too. */
export interface ViewPage {
  readonly cells: { readonly cell: Cell; readonly value: Uint8Array | undefined }[];
  readonly edge: Key | undefined;
}

/** One consistent snapshot of the store. That of a transaction remembers its reads, and can move forward. */
export class View {
  /** The reader for the snapshot, once its timestamp is known. A refresh replaces this promise. */
  ready: Promise<Reader>;
  /** The last reader that `ready` gave. */
  reader: Reader | undefined;
  readonly reads: ReadSet | undefined;
  /** Heads as they were read, which save a prewrite from reading them again. */
  readonly heads = new Map<string, StoredHead>();
  /** Set once the transaction has writes in the store only: throws if they may have been removed. */
  confirmFlushed: (() => Promise<void>) | undefined;

  /** That reader, unless a refresh is under way. */
  current: Reader | undefined;
  /** In an ordered store, reads that join this batch are made after our timestamp is taken. */
  private generation = -1;

  constructor(
    private readonly session: Session,
    kind: ViewKind,
  ) {
    const { telemetry, tuning } = session.client;
    if (kind.kind === "transaction") {
      this.reads = new ReadSet(tuning.keptReads);
      this.ready = this.start((ts) => new Reader(session, ts, { startTs: ts, firstTs: kind.firstTs ?? ts }, "fresh"));
    } else {
      const role = kind.at === undefined ? "fresh" : "past";
      this.ready = this.start((ts) => new Reader(session, checkPast(kind.at ?? ts, ts), undefined, role));
    }
    telemetry.time("begin", this.ready);
  }

  /** The value. Most reads find a short value and no lock, and are answered in the step that brings their record. */
  get<Value>(cell: Cell, decode: (bytes: Uint8Array | undefined) => Value): Promise<Value> {
    const { session, ready, generation } = this;
    const inFull = (head?: StoredHead | Promise<StoredHead>): Promise<Value> =>
      this.read(cell, head).then(({ value }) => decode(value));
    if (this.confirmFlushed || !(this.current || session.client.batcher.generation === generation)) return inFull();
    const wait = new Wait(session);
    const accept = (record: StoredRecord | undefined, reader: Reader): Value | Promise<Value> => {
      if (this.generation !== generation || this.ready !== ready) return inFull();
      const stored = acceptHead(session, cell, record);
      if (stored instanceof Promise) return inFull(stored);
      const value = this.confirmFlushed ? undefined : reader.plainValue(stored.head);
      if (!value) return inFull(stored);
      this.remember(stored);
      return decode(value);
    };
    return session.once(getHead(cell)).then(
      (record) => (this.current ? accept(record, this.current) : ready.then((reader) => accept(record, reader))),
      (error) => wait.afterFailure(error).then(() => inFull()),
    );
  }

  /** The encoded value. `head` must have been read or written since the snapshot was taken. */
  async read(
    cell: Cell,
    head?: StoredHead | Promise<StoredHead>,
  ): Promise<{ version: Version; value: Uint8Array | undefined }> {
    const { session, ready } = this;
    const reader = this.current ?? (await ready);
    const stored = await (head ?? readHead(session, cell));
    const version = await reader.version(stored);
    if (!version.put) await session.checkSafePoint(reader.ts, () => `read ${describeCell(cell)}`);
    const value = await reader.value(version);
    if (this.confirmFlushed) await this.confirmFlushed();
    // A refresh has begun, and it does not know of this read.
    if (this.ready !== ready) return this.read(cell);
    this.remember(version);
    return { version, value };
  }

  async page(scan: Scan | ScanRow, withValues: boolean): Promise<ViewPage> {
    const { session, ready } = this;
    const reader = await ready;
    const page = await readHeads(session, scan);
    const versions = await Promise.all(page.heads.map((stored) => reader.version(stored)));
    await session.checkSafePoint(reader.ts, () => `scan table ${quote(cellOfKey(keyRange(scan).start).table)}`);

    const present = versions.filter((version) => version.put);
    const kept = withValues ? present.slice(0, countWithin(present, session.client.tuning.pageBytes)) : present;
    const values = withValues ? await Promise.all(kept.map((version) => reader.value(version))) : [];
    const edge = kept.length < present.length ? kept.at(-1)?.cell.key : page.edge;
    if (this.confirmFlushed) await this.confirmFlushed();
    if (this.ready !== ready) return this.page(scan, withValues);
    for (const version of kept) this.keepHead(version);
    this.reads?.addPage(scan, edge);
    return { cells: kept.map(({ cell }, index) => ({ cell, value: values[index] })), edge };
  }

  /** Moves the snapshot to now, provided that nothing read so far has changed. Reads in flight start again. */
  refresh(from: Reader): void {
    const { session, reads } = this;
    session.client.telemetry.count("refreshes");
    this.current = undefined;
    this.heads.clear();
    this.ready = this.start(async (ts) => {
      if (reads?.isEmpty === false) await reads.validate(new Reader(session, ts, from.owner, "validator"), from.ts);
      return new Reader(session, ts, from.owner, "fresh");
    });
  }

  private start(readerAt: (ts: Timestamp) => Reader | Promise<Reader>): Promise<Reader> {
    const { batcher } = this.session.client;
    this.generation = batcher.ordered ? batcher.generation : -1;
    // A second try goes in a later batch, so the reads that went with the first are too old for it.
    const onRetry = (): void => {
      this.generation = -1;
    };
    const ready = this.session.timestamp(onRetry).then(readerAt);
    ready.then((reader) => {
      this.reader = reader;
      if (this.ready === ready) this.current = reader;
    }, ignore);
    return ready;
  }

  private remember(stored: StoredHead): void {
    this.reads?.addCell(stored.cell);
    this.keepHead(stored);
  }

  private keepHead(stored: StoredHead): void {
    // A later flush may have replaced this lock, and a locking read would take the head for the present one.
    if (stored.head.lock && stored.head.lock.startTs === this.reader?.owner?.startTs) return;
    if (this.reads && this.heads.size < this.session.client.tuning.keptHeads) this.heads.set(stored.cell.id, stored);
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
