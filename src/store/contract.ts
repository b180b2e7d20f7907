/**
 * What the library asks of a store: records that change atomically one at a time, in key order, and a counter.
 * An adapter knows nothing of transactions.
 */
export interface Store {
  /**
   * Connects, checks the server's settings, and creates what the namespace needs. Every `open` calls it first,
   * so it may be called many times, at once, and for several namespaces.
   */
  connect(options: ConnectOptions): Promise<StoreTraits>;

  /**
   * Runs a batch and gives one answer for each operation, in the same order. The batch need not be atomic.
   * An operation whose call rejects, or whose answer is an `Error`, may have been applied or may yet be.
   * The library tries it again, unless the error is a `PercolatorError` other than `STORE_UNAVAILABLE`.
   * Only an answer of `WriteRefused` says that it was not. The library then sends the rest of the batch again, without the
   * writes that are not `essential`, and then without any, so a store may refuse a batch whole.
   * Several batches may be under way at once. Neither side changes bytes that it has handed to the other.
   */
  run(namespace: string, operations: readonly Operation[]): Promise<(Answer | Error)[]>;

  /** Frees what the store opened. A client that the user passed in stays open. */
  close(): Promise<void>;
}

export interface ConnectOptions {
  /** 1 to 64 letters, digits and `_ . : / @ -`. Namespaces share no record and no counter. */
  readonly namespace: string;
  /** With `"verify"`, a server that can lose an acknowledged write is refused with `STORE_UNSAFE`. */
  readonly durability: "verify" | "trust";
  /** When false, a missing folder, table or collection is not created but refused with `INVALID_ARGUMENT`. */
  readonly create: boolean;
}

export interface StoreTraits {
  /** The most UTF-8 bytes in the row and column of one key or scan bound together. At least 1,000. */
  readonly maxKeyBytes: number;
  /**
   * True only if each operation of a batch takes effect before the next one does, as on a single server.
   * Timestamps then travel with reads and prewrites, which saves two round trips of five.
   */
  readonly ordered: boolean;
  /**
   * The optional operations that `run` takes. `atomic` is used only on an ordered store.
   * A wrapper lists only those that it passes on correctly.
   */
  readonly optional?: readonly OptionalOperation["kind"][] | undefined;
  /** Where the store is reached, for telemetry. A store in this process has none. */
  readonly server?: ServerAddress | undefined;
}

export interface ServerAddress {
  /** A host name, an IP address or the path of a socket. */
  readonly address: string;
  readonly port?: number | undefined;
}

/** The library never writes a longer record. */
export const maxRecordBytes = 320 * 1024;

/** The library never sends a longer batch. It also ends a batch once its values pass `maxBatchBytes`. */
export const maxBatchOperations = 1024;
export const maxBatchBytes = 2 * 1024 * 1024;

/**
 * Any two well-formed strings, empty or with NUL too. Keys order by the UTF-8 bytes of the row, then of the column.
 * The records of one row should live on one shard.
 */
export interface Key {
  readonly row: string;
  readonly column: string;
}

/** Names one write of one record. It is not empty and never used for that key again, even after a removal. */
export type Revision = string;

export interface StoredRecord {
  readonly value: Uint8Array;
  readonly revision: Revision;
}

/** Reads one record, linearizably. */
export interface Get extends Key {
  readonly kind: "get";
  /** Set for a long record, so that it counts towards the size of its batch. A store may ignore it. */
  readonly expectedBytes?: number;
}

interface Growing {
  /**
   * The library needs this write in order to read, to finish what it began, or to make room. A full store should take
   * it if it can, as it should every removal and increment. A store may ignore it.
   */
  readonly essential?: boolean;
}

/** Writes one record, whatever it holds now. */
export interface Put extends Key, Growing {
  readonly kind: "put";
  readonly value: Uint8Array;
}

/** Writes one record if it has the expected revision or, with `undefined`, if it is absent. */
export interface Swap extends Key, Growing {
  readonly kind: "swap";
  readonly expected: Revision | undefined;
  readonly value: Uint8Array;
}

/** Removes one record if it has the expected revision. */
export interface Remove extends Key {
  readonly kind: "remove";
  readonly expected: Revision;
}

/**
 * A scan is no snapshot. It gives every record that exists throughout the call, each as it was at some moment
 * of the call. `start` is inclusive and `end` exclusive, in both directions; an empty or inverted range is allowed.
 */
interface ScanOptions {
  readonly reverse: boolean;
  /** From 1 to 1,024. */
  readonly limit: number;
  /** The caller will not look at the values, so the store may leave them empty. */
  readonly keysOnly: boolean;
}

/** Scans a range of keys across rows. */
export interface Scan extends ScanOptions {
  readonly kind: "scan";
  readonly start: Key;
  readonly end: Key;
}

/** Scans a range of one row's columns; with no `end`, up to the last. */
export interface ScanRow extends ScanOptions {
  readonly kind: "scanRow";
  readonly row: string;
  readonly start: string;
  readonly end: string | undefined;
}

/** Adds a positive integer to the namespace's counter, which starts at 0, atomically and durably. */
export interface Increment {
  readonly kind: "increment";
  readonly amount: number;
}

/** Reads the counter, linearizably, and writes nothing. A transaction that only reads then costs no sync. */
export interface Count {
  readonly kind: "count";
}

/** Reads a clock that all clients of the store share. It says how old history is, and what has expired. */
export interface Time {
  readonly kind: "time";
}

/** Holds while the record has the expected revision or, with `undefined`, while it is absent. */
export interface Guard extends Key {
  readonly expected: Revision | undefined;
}

/** Holds while the keys from `start` up to but not including `end` have exactly these records, given in key order. */
export interface RangeGuard {
  readonly start: Key;
  readonly end: Key;
  readonly records: readonly (Key & { readonly revision: Revision })[];
}

/**
 * Checks and changes several records in one step, which allows a commit in one phase. If every guard and swap holds,
 * it adds `amount` to the counter and makes every write. Otherwise it changes nothing. No key is written twice,
 * and all its records count towards the size of its batch.
 */
export interface Atomic extends Growing {
  readonly kind: "atomic";
  readonly guards: readonly Guard[];
  readonly ranges: readonly RangeGuard[];
  /** A guard on the counter: it has reached this. */
  readonly counterAtLeast: number;
  /** A positive integer. The counter after the addition is the **stamp**. */
  readonly amount: number;
  /** Each value is stored with 16 more bytes at its end: the stamp, then its negative, as little-endian doubles. */
  readonly swaps: readonly Swap[];
  /** Stored as they are. */
  readonly puts: readonly Put[];
}

export type OptionalOperation = Count | Time | Atomic;

export type Operation = Get | Put | Swap | Remove | Scan | ScanRow | Increment | OptionalOperation;

export interface Page {
  /** The first records of the range, with no gap. There may be fewer than the limit. */
  readonly records: (Key & StoredRecord)[];
  /** False only if the range holds nothing further. A page with `more` has at least one record. */
  readonly more: boolean;
}

/** The answer to each kind of operation. A write is durable before it is answered, and before any read shows it. */
export interface Answers {
  get: StoredRecord | undefined;
  put: Revision;
  /** The new revision, or `undefined` on a mismatch. Drivers resend, so a mismatch may hide an applied write. */
  swap: Revision | undefined;
  /** False on a mismatch. */
  remove: boolean;
  scan: Page;
  scanRow: Page;
  /** The counter after the addition. */
  increment: number;
  count: number;
  /** Milliseconds since 1970. */
  time: number;
  /** The stamp, or `undefined` on a mismatch, which may hide an applied write here too. */
  atomic: number | undefined;
}

export type Answer = Answers[Operation["kind"]];
