/** A cell's value. Every write adds an element of its own at the end, so the last element names the version. */
export type List = readonly string[];

/**
 * What a transaction did or saw. `null` is an absent cell, and `at` is after the answer. `asked` is before the call, if
 * only the store could answer that. Cells order as their names do.
 */
export type Operation =
  | { kind: "read"; cell: string; list: List | null; locking?: boolean; asked?: number; at?: number }
  | { kind: "write"; cell: string; list: List | null }
  | Scan;

export interface Scan {
  kind: "scan";
  start: string;
  /** Exclusive. */
  end: string;
  reverse: boolean;
  /** False if it stopped at a limit or an error, and so says nothing of cells past its last. */
  complete: boolean;
  found: [cell: string, list: List][];
  asked?: number;
  at?: number;
}

/**
 * One run of a transaction's function, or one snapshot, as plain JSON. All times come from one clock that never goes
 * back and that every process shares. The library's timestamps are not used.
 */
export interface Attempt {
  id: string;
  /** Before the transaction was asked for. */
  began: number;
  /** After it was given its snapshot, if the caller could tell and nothing could move that. */
  opened?: number;
  /** After its last read returned, and before its commit was asked for. */
  finished: number;
  /** After the outcome was heard. A client that died has none. */
  ended?: number;
  outcome: "committed" | "failed" | "unknown";
  operations: Operation[];
  serializable?: boolean;
  async?: boolean;
  /** A snapshot at a past timestamp. `began` and `finished` then enclose the moment that the timestamp was issued. */
  past?: boolean;
  /** The attempts that a past snapshot is promised to hold, whatever real time allows. */
  holds?: string[];
  /** A value that was found elsewhere, and stands for a read. */
  isDerived?: boolean;
  /** It is a rerun that the library may put in a group. */
  mayJoin?: boolean;
  /** It may have run in a group, after these runs of its client, whose outcomes were still open. */
  peers?: string[];
  /** Its function threw, and the caller was given that error. */
  heard?: boolean;
  /** Its function caught a conflict and went on. */
  swallowed?: boolean;
  /** The code of the error that ended it. */
  error?: string;
  /** That error came from its commit. */
  atCommit?: boolean;
  /** With `COMMIT_UNKNOWN`: what to pass to `db.outcome`. */
  transaction?: string;
  /** What `db.outcome` said, and when. Calls that threw are left out. */
  verdicts?: { answer: "committed" | "aborted"; at: number }[];
}

export interface Anomaly {
  kind:
    | "aborted-read"
    | "garbage-read"
    | "doubled-write"
    | "own-write-missed"
    | "unrepeatable-read"
    | "disordered-scan"
    | "outcome-changed"
    | "lost-update"
    | "stale-read"
    | "partial-read"
    | "write-skew"
    | "real-time-order"
    | "dependency-cycle";
  message: string;
  /** The ids of the attempts that show it. */
  attempts: string[];
}

export function show(list: List | null): string {
  return list === null ? "nothing" : `[${list.join(" ")}]`;
}

export function sameList(a: List | null, b: List | null): boolean {
  if (a === null || b === null) return a === b;
  return a.length === b.length && a.every((element, index) => element === b[index]);
}
