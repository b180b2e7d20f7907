/** A reading of the store's counter. Snapshots may share one. A transaction's name and its commitTs are its alone. */
export type Timestamp = number;

export interface CellName {
  readonly table: string;
  readonly row: string;
  readonly column: string;
}

/** A put whose value lies in the head. It points into other bytes, since most that are decoded are only copied. */
export class InlinePut {
  readonly kind = "put";

  constructor(
    readonly source: Uint8Array,
    readonly start = 0,
    readonly end: number = source.length,
    readonly deadlineMs?: number,
  ) {}

  get value(): Uint8Array {
    return this.source.subarray(this.start, this.end);
  }
}

/** The last moment that a `Date` can hold. */
export const maxDeadlineMs = 8.64e15;

/** What a transaction does to a cell. `lock` changes nothing. A put may have a deadline, by the store's clock. */
export type Change =
  | InlinePut
  | {
      readonly kind: "put-long";
      readonly sequence: number;
      readonly bytes: number;
      readonly chunks: number;
      readonly deadlineMs?: number | undefined;
    }
  | { readonly kind: "delete" }
  | { readonly kind: "lock" };

export interface Commit {
  readonly commitTs: Timestamp;
  /** Someone other than its owner committed this async transaction, perhaps after the owner had acknowledged it. */
  readonly recovered: boolean;
}

/** A committed change. One of kind `lock` is only the commit record of a primary that was left unchanged. */
export class Write implements Commit {
  constructor(
    readonly commitTs: Timestamp,
    readonly recovered: boolean,
    readonly startTs: Timestamp,
    readonly change: Change,
  ) {}
}

/** A transaction and its priority. */
export interface Owner {
  /** Its name. It may have been reserved before the transaction began, or taken after. */
  readonly startTs: Timestamp;
  /** At or below the name, and the snapshot of its first attempt, so that a transaction grows older as it retries. */
  readonly firstTs: Timestamp;
}

export class Lock implements Owner {
  constructor(
    readonly startTs: Timestamp,
    readonly firstTs: Timestamp,
    /** Absent on the primary itself. */
    readonly primary: CellName | undefined,
    /** Present on the primary of an async commit, and only there. */
    readonly secondaries: readonly CellName[] | undefined,
    readonly change: Change,
    /** Counts the owner's prewrites, so that a cell can be flushed again. */
    readonly sequence: number,
    readonly wallMs: number,
    readonly ttlMs: number,
    /** A reader has passed this transaction, so its owner must seal the lock and then take a new commitTs. */
    readonly pushed = false,
    /** How often the owner has done that. */
    readonly seals = 0,
  ) {}
}

/**
 * The one record of a cell that changes. What is made for each cell of a transaction is a class, not a literal: after one
 * large transaction V8 allocates such literals in its old space for good, which costs small ones over a third of their speed.
 */
export class Head {
  constructor(
    readonly lock: Lock | undefined,
    /** Newest first. No put or delete is missing between them, and the last is one, if the cell ever had any. */
    readonly writes: readonly Write[],
    /** The greatest startTs that was forced to roll back here. */
    readonly fence: Timestamp,
    /** The commitTs of the first put or delete, or 0. */
    readonly oldest: Timestamp,
    /** The greatest commitTs that has moved to history, or 0. */
    readonly spilled: Timestamp,
    /** The greatest commitTs of a recovered write, or 0. */
    readonly recovered: Timestamp,
  ) {}
}

export const emptyHead = new Head(undefined, [], 0, 0, 0, 0);

export function withLock({ writes, fence, oldest, spilled, recovered }: Head, lock: Lock | undefined): Head {
  return new Head(lock, writes, fence, oldest, spilled, recovered);
}

export function lockOf(head: Head, startTs: Timestamp): Lock | undefined {
  return head.lock?.startTs === startTs ? head.lock : undefined;
}

export function isPut(change: Change): change is Change & { kind: "put" | "put-long" } {
  return change.kind === "put" || change.kind === "put-long";
}

/** The newest put or delete at or below `ts`. */
export function writeAt(writes: readonly Write[], ts: Timestamp): Write | undefined {
  for (const write of writes) if (write.commitTs <= ts && write.change.kind !== "lock") return write;
  return undefined;
}

/** `Infinity` if it has none. */
export function deadlineOf(change: Change | undefined): number {
  return (change && isPut(change) ? change.deadlineMs : undefined) ?? Infinity;
}

export function newestDeadline(head: Head): number {
  return deadlineOf(writeAt(head.writes, Infinity)?.change);
}

export function holdsValue(head: Head): boolean {
  const newest = writeAt(head.writes, Infinity);
  return newest !== undefined && isPut(newest.change);
}

export function changedSince(head: Head, ts: Timestamp): boolean {
  return (writeAt(head.writes, Infinity)?.commitTs ?? 0) > ts;
}

/** The greatest timestamp that the head mentions. */
export function newestTs(head: Head): Timestamp {
  return Math.max(head.writes[0]?.commitTs ?? 0, head.lock?.startTs ?? 0, head.fence);
}

export function isOlder(a: Owner, b: Owner): boolean {
  return a.firstTs === b.firstTs ? a.startTs < b.startTs : a.firstTs < b.firstTs;
}
