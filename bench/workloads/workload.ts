import type { TransactionOptions } from "../../src/index.js";

/** What one process does to one store. */
export interface Workload {
  /** Fills the store. Only the first process of a side is asked to. */
  load(): Promise<void>;
  /** One operation, with its retries. */
  operate(): Promise<unknown>;
  /** Waits for the work that the operations left behind. It counts as part of the round. */
  drain?(): Promise<void>;
  /** A checksum of what this process has changed. Those of several processes add up. */
  tally?(): number;
  /** Throws unless the store holds what the acknowledged operations should have left. */
  check(tally: number): Promise<void>;
  close(): Promise<void>;
}

export interface OurOptions extends Pick<TransactionOptions, "isolation" | "commit"> {
  /** Added to each round trip. Valkey only. */
  readonly delayMs?: number;
}

export type YcsbMix = "A" | "B" | "C" | "E";

/** Names a workload in a form that can be sent to another process. */
export type Task =
  | { readonly kind: "transfer" | "checked-transfer"; readonly options?: OurOptions }
  | { readonly kind: "snapshot-read" | "transaction-read" | "lone-read" | "write" | "scan" | "observer" | "timestamp" }
  | { readonly kind: "indexed-write" | "page" | "split-transfer" }
  | { readonly kind: "bare"; readonly work: "transfers" | "reads" | "writes" }
  | { readonly kind: "ycsb"; readonly mix: YcsbMix }
  | { readonly kind: "watch"; readonly backsOff?: boolean }
  | { readonly kind: "locks" | "mongodb" | "postgres" | "get" | "set" };

export interface Assignment {
  readonly task: Task;
  readonly url: string;
  readonly place?: Record<string, string> | undefined;
  readonly rows: number;
  readonly loops: number;
}

export function randomBelow(limit: number): number {
  return Math.floor(Math.random() * limit);
}

/** Keys of one length, so that they sort as their numbers do. */
export function rowKey(id: number): string {
  return `${10_000_000 + id}`;
}

export function rowId(key: string): number {
  return Number(key) - 10_000_000;
}

/** The numbers below `rows`, 500 at a time. */
export function* pagesOf(rows: number): Generator<number[]> {
  for (let first = 0; first < rows; first += 500) {
    yield Array.from({ length: Math.min(500, rows - first) }, (_, at) => first + at);
  }
}
