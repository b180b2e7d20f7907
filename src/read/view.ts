import { ignore, invalid } from "../base/errors.js";
import { whenAll } from "../base/listener.js";
import type { Cell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { readControl } from "../io/control.js";
import { acceptHead, acceptHeads, getHead, readHead, type StoredHead } from "../io/heads.js";
import type { Identity } from "../io/identity.js";
import { Moment } from "../io/order.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { scanThrough } from "../store/key-range.js";
import { Horizon } from "./horizon.js";
import { KnownHeads } from "./known-heads.js";
import { ReadSet } from "./read-set.js";
import { Reader, upTo, type Version } from "./reader.js";

/**
 * The time by which deadlines are judged, if it is not now. A reader that cannot start again has a function instead,
 * which deletes what is overdue before the snapshot is taken, and then gives that time.
 */
export type HorizonSource = number | ((session: Session) => Promise<number>) | undefined;

export type ViewKind =
  /** With a `unique` timestamp, that is the transaction's name too. */
  | { readonly kind: "transaction"; readonly identity: Identity; readonly timestamp: "unique" | "shared" }
  | { readonly kind: "snapshot"; readonly at: Timestamp | undefined };

/** The cells that exist in one stretch of a scan. `edge` is where the stretch ends, unless the scan does too. */
export interface ViewPage {
  readonly cells: { readonly cell: Cell; readonly value: Uint8Array | undefined; readonly version?: Version }[];
  readonly edge: Key | undefined;
  /** Of the snapshot. */
  readonly ts: Timestamp;
  /** Takes what lies beyond this key out of the read set. */
  readonly narrow?: ((edge: Key) => void) | undefined;
  /** Told of each step that a scan with no writes of its own takes, also of the one past the last cell. */
  readonly onStep?: () => void;
}

/** What reads are answered from, apart from the reader's own buffer. Values are encoded. */
export interface Source {
  read(cell: Cell): Promise<{ readonly value: Uint8Array | undefined }>;
  page(scan: Scan | ScanRow, withValues: boolean): Promise<ViewPage>;
}

/** One consistent snapshot of the store. That of a transaction remembers its reads, and can move forward. */
export class View implements Source {
  /** Gives the reader for the snapshot, once its timestamp is known and any refresh has checked the earlier reads. */
  ready: Promise<Reader>;
  /** The last that was ready. */
  reader: Reader | undefined;
  readonly reads: ReadSet | undefined;
  private moment: Moment;
  private horizon: Horizon;
  private isReady = false;
  /** Heads as they were read, which save a commit from reading them again. */
  private readonly heads: KnownHeads;
  /** Heads as they were locked at this snapshot, which save a read from going to the store. */
  private readonly locked = new CellMap<StoredHead>();
  /** Set once the transaction has writes in the store only: throws if they may have been removed. */
  private confirmFlushed: (() => Promise<void>) | undefined;

  constructor(
    readonly session: Session,
    kind: ViewKind,
    horizon?: HorizonSource,
  ) {
    this.heads = new KnownHeads(kind.kind === "transaction" ? session.tuning.keptHeads : 0);
    if (kind.kind === "transaction") this.reads = new ReadSet(session.tuning.keptReads);
    this.moment = this.newMoment(kind.kind === "transaction" ? kind.timestamp : "shared");
    const isPast = kind.kind === "snapshot" && kind.at !== undefined;
    const clear = typeof horizon === "function" && !isPast ? horizon : undefined;
    this.horizon = new Horizon(session, isPast || typeof horizon === "function" ? -Infinity : horizon);
    const taken = clear ? this.afterClearing(clear) : this.moment.taken;
    this.ready = session.telemetry.time(
      "begin",
      taken.then((ts) => this.begin(kind, ts)),
    );
    this.ready.catch(ignore);
  }

  /** What `ready` gives, unless that has to be waited for. */
  get current(): Reader | undefined {
    return this.isReady ? this.reader : undefined;
  }

  async read(cell: Cell, withValue = true): Promise<{ version: Version; value: Uint8Array | undefined }> {
    const { session, moment, ready } = this;
    // Most steps have their answer at once, and to await each all the same would cost a bare read a third of its speed.
    let stored = this.locked.get(cell) ?? acceptHead(session, cell, await moment.read(getHead(cell)));
    if (stored instanceof Promise) stored = await stored;
    const reader = this.moment === moment && this.isReady ? (this.reader as Reader) : await ready;
    let version = reader.version(stored, this.confirmFlushed !== undefined);
    if (version instanceof Promise) version = await version;
    if (!version.put) version = await reader.confirmAbsent(version);
    if (version.deadlineMs < Infinity && this.moment === moment) await this.horizon.check([version]);
    let value = withValue ? reader.value(version) : undefined;
    if (value instanceof Promise) value = await value;
    if (this.confirmFlushed) await this.confirmFlushed();
    // A refresh has begun, and it does not know of this read.
    if (this.moment !== moment) return this.read(cell, withValue);
    this.reads?.addCell(cell);
    this.keepHead(version);
    return { version, value };
  }

  async page(scan: Scan | ScanRow, withValues: boolean): Promise<ViewPage> {
    const { session, moment, ready } = this;
    const page = await acceptHeads(session, await moment.read(scan));
    const reader = await ready;
    const { versions, edge: pageEdge } = await reader.versions(scan, page, this.confirmFlushed !== undefined);

    const present = versions.filter((version) => version.put);
    const judging = this.moment === moment && this.horizon.check(present);
    if (judging) await judging;
    const kept = withValues ? present.slice(0, countWithin(present, session.tuning.pageBytes)) : present;
    const values = withValues ? await whenAll(kept.map((version) => reader.value(version))) : [];
    const edge = kept.length < present.length ? kept.at(-1)?.cell.key : pageEdge;
    if (this.confirmFlushed) await this.confirmFlushed();
    if (this.moment !== moment) return this.page(scan, withValues);
    for (const version of kept) this.keepHead(version);
    const narrow = this.reads?.addRange(edge ? scanThrough(scan, edge) : scan, edge ? upTo(edge, versions) : versions);
    const cells = kept.map((version, index) => ({ cell: version.cell, value: values[index], version }));
    return { cells, edge, ts: reader.ts, narrow };
  }

  /** As it was read, which may be long ago. */
  knownHead(cell: Cell): StoredHead | undefined {
    return this.heads.get(cell);
  }

  /** Reads the heads of cells that are about to be written, so that the commit need not. */
  async expect(cells: readonly Cell[]): Promise<void> {
    const { session, heads } = this;
    if (!heads.hasRoomFor(cells.length)) return;
    const found = await Promise.all(cells.filter((cell) => !heads.get(cell)).map((cell) => readHead(session, cell)));
    for (const stored of found) if (!heads.get(stored.cell)) this.keepHead(stored);
  }

  /** These locks were placed since the snapshot was taken, on cells with no newer write. */
  knowLocked(heads: readonly StoredHead[]): void {
    this.locked.clear();
    for (const held of heads) this.locked.set(held);
  }

  /** From now on, reads show the transaction's own locks, and `confirm` that those still stood. */
  flushed(confirm: () => Promise<void>): void {
    this.confirmFlushed = confirm;
    this.forgetHeads();
  }

  /** Moves the snapshot to now, provided that nothing read so far has changed. Reads in flight start again. */
  refresh(from: Reader): void {
    this.session.telemetry.count("refreshes");
    this.forgetHeads();
    this.isReady = false;
    this.moment = this.newMoment("shared");
    this.ready = this.moveOn(from);
    this.ready.catch(ignore);
  }

  /** Gives the snapshot's timestamp. If the store has deadlines it is a new one, and reads in flight start again. */
  private async afterClearing(clear: (session: Session) => Promise<number>): Promise<Timestamp> {
    const { session, moment } = this;
    const { batcher, control } = session.client;
    const [ts] = await Promise.all([moment.taken, batcher.ordered ? undefined : readControl(session)]);
    if (!control.latest.hasDeadlines) return ts;
    this.horizon = new Horizon(session, await clear(session));
    this.moment = this.newMoment(moment.kind);
    return this.moment.taken;
  }

  /** Concurrent transactions often read the same few cells. A snapshot would only pay for finding that out. */
  private newMoment(kind: Moment["kind"]): Moment {
    return new Moment(this.session, kind, this.reads ? "share" : "call");
  }

  private begin(kind: ViewKind, ts: Timestamp): Reader {
    const { session } = this;
    if (kind.kind === "transaction") {
      kind.identity.begin(ts, kind.timestamp === "unique" || !session.client.oracle.names);
      this.reader = new Reader(session, ts, kind.identity, "fresh");
    } else if (kind.at === undefined) this.reader = new Reader(session, ts, undefined, "fresh");
    else if (kind.at <= ts) this.reader = new Reader(session, kind.at, undefined, "past");
    else throw invalid(`The timestamp ${kind.at} is in the future: the store has reached ${ts}.`);
    this.isReady = true;
    return this.reader;
  }

  private async moveOn(from: Reader): Promise<Reader> {
    const { session } = this;
    const ts = await this.moment.taken;
    await this.reads?.validate(new Reader(session, ts, from.identity, "validator"), from.ts);
    this.reader = new Reader(session, ts, from.identity, "fresh");
    this.isReady = true;
    return this.reader;
  }

  private forgetHeads(): void {
    this.heads.clear();
    this.locked.clear();
  }

  private keepHead(stored: StoredHead): void {
    // A later flush may have replaced this lock, and a locking read would take the head for the present one.
    if (stored.head.lock && stored.head.lock.startTs === this.reader?.identity?.owner?.startTs) return;
    this.heads.add(stored);
  }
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
