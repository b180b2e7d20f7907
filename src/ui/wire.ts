// What the server sends to the page. The browser code imports this file too, so it imports nothing.

/** Each control of the workload: its range, and where it starts. */
export const controls = {
  clients: { min: 1, max: 32, start: 8 },
  /** The chance that a payer or a payee is one of the few hot customers. */
  contentionPercent: { min: 0, max: 100, start: 20 },
  /** One round trip to the store. */
  delayMs: { min: 1, max: 25, start: 5 },
};

export type Settings = Record<keyof typeof controls, number>;

/** `null` until something was timed. */
export interface Latency {
  medianMs: number | null;
  p99Ms: number | null;
}

/** The rate and the times are those of the last sample; the counts are since the watching began. */
export interface StageFigures extends Latency {
  perSecond: number;
  count: number;
  failed: number;
}

export interface Rates {
  commitsPerSecond: number;
  observerRunsPerSecond: number;
  conflictsPerSecond: number;
}

/** The latency is that of whole calls of `db.transaction`. */
export interface Sample extends Latency, Rates {
  wallMs: number;
  commitPointMs: number | null;
  rolledForward: number;
  rolledBack: number;
  backlog: number | null;
}

export interface ObserverView {
  name: string;
  table: string;
  backlog: number;
  setAside: number;
  workers: number;
  runs: StageFigures | undefined;
}

export interface Live {
  samples: Sample[];
  stages: Partial<Record<string, StageFigures>>;
  /** Since the watching began, in this process. */
  commits: number;
  conflicts: number;
  observers: ObserverView[];
  /** Why some figures are missing. */
  problem: string | undefined;
}

/** The counts are since it opened the store. */
export interface ClientView extends Rates {
  name: string;
  isThisProcess: boolean;
  commits: number;
  conflicts: number;
  recoveredLocks: number;
}

export interface Application extends Live {
  clients: ClientView[];
}

export interface Audit {
  /** What all accounts held at the start. */
  expected: number;
  /** Absent while no count has succeeded. */
  total: number | undefined;
}

export interface Kill {
  /** Counts from 1. */
  number: number;
  /** Of its commit point. */
  moment: "before" | "after";
  /** `locked` until another client has finished what it left. */
  outcome: "ordered" | "locked" | "rolled forward" | "rolled back";
}

export interface Workload extends Live {
  settings: Settings;
  audit: Audit;
  kills: Kill[];
}

export const modes = ["none", "two-phase", "async", "pessimistic", "serializable", "one-phase", "group"] as const;
export type Mode = (typeof modes)[number];

export interface ModeFigures extends Latency {
  mode: Mode;
  transfers: number;
  perSecond: number;
  retries: number;
  audit: Audit;
  /** Transfers that found their payer's two accounts below zero together. */
  overdrafts: number;
}

export interface Comparison {
  settings: Settings;
  elapsedMs: number;
  modes: ModeFigures[];
  /** Each has a rate for each mode. */
  samples: { elapsedMs: number; perSecond: number[] }[];
  problem: string | undefined;
}

export const roles = ["transfer", "reader", "rival"] as const;
export type Role = (typeof roles)[number];

export interface ActorView {
  state: "idle" | "running" | "crashed" | "done";
  /** Its next call while it runs, and afterwards how it ended. */
  status: string;
}

export interface LogEntry {
  who: Role | "clock";
  text: string;
  /** What a step did to the protocol, if that is worth pointing at. */
  mark?: "commit point" | "roll forward" | "roll back";
  /** How often a waiting client has looked. */
  looks?: number;
}

/** A cell in the paper's three columns. */
export interface PaperCell {
  row: string;
  /** Newest first. The data of a lock has no commitTs yet. */
  versions: { startTs: number; commitTs: number | null; value: number }[];
  lock: { startTs: number; primary: string | null; expired: boolean } | null;
}

export interface Walkthrough {
  cells: PaperCell[];
  actors: Record<Role, ActorView>;
  log: LogEntry[];
}

export interface Place {
  table: string;
  row: string;
  column: string;
}

/** What its primary says of a lock's transaction. `committing` is an async commit with all its locks in place. */
export type LockState = "alive" | "expired" | "committing" | "committed" | "rolled back" | "undecidable";

export interface LockedPlace extends Place {
  /** In one of the library's own tables, which the inspector cannot open. */
  isInternal?: boolean;
}

export interface LockView extends LockedPlace {
  startTs: number;
  primary?: LockedPlace | undefined;
  change: string;
  ageMs: number;
  state: LockState;
  commitTs: number | undefined;
}

export type Query = Record<string, string | number>;

/** One page of a list, which may be empty. `next` is added to the query to get the page after it. */
export interface Listing<Item> {
  items: Item[];
  next: Query | undefined;
}

export interface CellView {
  row: string;
  column: string;
  commitTs: number | undefined;
  deadlineMs?: number | undefined;
  value: string;
  state: LockState | "damaged" | undefined;
}

export interface IndexView {
  name: string;
  columns: string[];
  unique: boolean;
  state: "building" | "ready" | "computed";
}

export interface TableDetail extends Listing<IndexView> {
  /** Absent if the database is all on one store. */
  store: { identity: string; isHome: boolean } | undefined;
}

export interface EntryView {
  key: string;
  /** Absent if the entry is damaged, or not yet committed. */
  row: string | undefined;
  state: CellView["state"];
}

export interface ObserverDetail {
  name: string;
  table: string;
  version: number;
  backfilled: boolean;
  workers: number;
  pausedWorkers: number;
  trouble: string | undefined;
}

export interface VersionView {
  commitTs: number;
  startTs: number;
  deadlineMs?: number | undefined;
  value: string;
  isCut: boolean;
}

export interface CellDetail extends Listing<VersionView> {
  lock: LockView | undefined;
  /** Why the versions end early. */
  damage: string | undefined;
}

export interface FailureView extends Place {
  observer: string;
  attempts: number;
  error: string;
  at: string;
}

export interface About {
  /** Of the database that the dashboard was given, if any. */
  namespace: string | null;
  /** Why its store cannot be read now. */
  outage: string | undefined;
}
