import type { Tuning } from "../../src/io/tuning.js";
import type { StoreTraits } from "../../src/store/contract.js";
import { type Plan, stepsOf } from "../checker/plan.js";
import type { IndexedAction } from "./indexed-actions.js";
import type { Visit } from "./islands/index.js";
import type { ServiceAction } from "./service.js";
import type { WatchAction } from "./watches.js";

/** Everything that decides a run. */
export interface Scenario {
  seed: number;
  /** What it was drawn to stress. */
  themes: string[];
  settings: Settings;
  hazards: Hazard[];
  tasks: Task[];
}

export const withCounter = ["count", "time"] as const;
export const withOnePhase = [...withCounter, "atomic"] as const;

export interface Settings {
  /** Whether the store applies a batch in order, and whether it says so. */
  ordered: boolean;
  declaredOrdered: boolean;
  /** The optional operations that it has. */
  optional?: StoreTraits["optional"];
  /** The usual time from a client to the store. */
  latencyMs: number;
  /** How often a trip takes many times that, and a scan is cut short or spread over time. */
  roughness: number;
  lockTtlMs: number;
  retentionMs: number;
  tuning: Partial<Tuning>;
  /** Tasks that each client runs at once. */
  loops: number;
  /** The clients' default, which also bounds their handlers. */
  timeoutMs?: number;
  /** The clients' default. */
  commit?: "async" | "two-phase";
  /** Collectors find no lease, as if every one were late. */
  hiddenLeases?: boolean;
  /** The chance that the removal or replacement of a record is followed by a late duplicate of a call that once made it. */
  echoes?: number;
  /** Each client's clock is wrong by up to this. */
  skewMs?: number;
  /** How many times as long a short pause takes. Those who wait then look less often, which saves most of their calls. */
  lag?: number;
  /** The chance that a handler throws, and the longest that it takes. */
  handlerFailures?: number;
  handlerMs?: number;
  /** The second handler of the chain also writes the value that it was given back to its cell. */
  writesBack?: "plainly" | "flushing";
  /** The log has an output, and by this chance its version is raised in place of a removal. */
  rebuilds?: number;
  /** Those that the tables of members declare. By default, all. */
  indexes?: string[];
  /** Once the faults have stopped, the store is exported with its workers at rest, and restored. */
  finalBackup?: boolean;
  /** The run ends without the rivals and the last collection, which cost as much as all the rest. */
  brief?: boolean;
  /** How the client that comes after the faults differs from the others. */
  lastTuning?: Partial<Tuning>;
  /** The names of the other stores, by table. */
  place?: Record<string, string>;
  /** Each client also opens a database whose tables are placed during the run. */
  placing?: boolean;
  /** The store was raised from format 1, in which the leads still lock. */
  raised?: boolean;
  /** The table of cells that expire has an index. */
  indexedLoans?: boolean;
  /** A client opens first and does nothing, and the others close once the faults have stopped. */
  bystander?: boolean;
  /** It ends with the operator's calls. */
  checked?: boolean;
  /** Only what callers can see counts, and not a rule that is broken without harm. */
  unrefereed?: boolean;
}

/** The chain of observers that ends in a digest, the one that logs its runs, or the one that hears bells. */
export type Watcher = "chain" | "log" | "bells";

export type Recipe = "counter" | "outbox";

/** How a recipe's transaction is run. */
export interface Manner {
  async: boolean;
  twoPhase: boolean;
  serializable: boolean;
  abandon: boolean;
}

export interface Person {
  email: string | undefined;
  tags: string[];
}

export const inspections = ["check", "locks", "resolve", "tables", "cells", "history"] as const;

export type LoanAction =
  /** It waits before it commits. By the way "note" it flushes another column of the rows, and lends nothing. */
  | {
      kind: "lend";
      rows: string[];
      ttlMs?: number;
      way: "blind" | "read" | "lock" | "flush" | "note";
      waitMs: number;
      manner: Manner;
    }
  | {
      kind: "readLoans";
      way: "get" | "getRow" | "list" | "transaction" | "snapshot" | "begin" | "watch";
      scansFirst: boolean;
    };

export type Action =
  /** With `mustCommit`, a script says that nothing in it excuses a failure. */
  | { kind: "transaction"; plan: Plan; mustCommit?: boolean; twice?: boolean }
  | { kind: "gc"; keepMs: number; meetsDamage?: boolean }
  /** `db.get`, which takes no snapshot. */
  | { kind: "glance"; cell: string }
  | WatchAction
  | ServiceAction
  | LoanAction
  /** `db.outcome` for the last few commits that were reported unknown. */
  | { kind: "outcome" }
  /** Once all are registered, a worker may run `only` one. */
  | { kind: "startWorker"; concurrency: number; watchers: Watcher[]; serializable?: boolean; only?: Watcher }
  | { kind: "island"; visit: Visit }
  /** A worker that runs no observer. */
  | { kind: "startIdler" }
  | { kind: "removeLog" }
  /** Lists the observers and what they have set aside, and may put that back. */
  | { kind: "failures"; retry: boolean }
  /** A weak notification of a bell, which may leave a mark elsewhere, write the bell, or overwrite a shared cell. A `fickle` one only notifies when it is run again. */
  | {
      kind: "ring";
      row: string;
      marks: boolean;
      writes: "put" | "delete" | false;
      scribbles?: boolean;
      fickle?: boolean;
    }
  | { kind: "readMarks" }
  | { kind: "stopWorker" }
  | { kind: "settled" }
  | { kind: "startRecipe"; recipe: Recipe; concurrency: number }
  | { kind: "count" | "enqueue"; keys: string[]; manner: Manner }
  | { kind: "readCount"; key: string }
  /** A row with no person is deleted. */
  | { kind: "index"; changes: { row: string; person?: Person }[]; manner: Manner }
  | { kind: "readIndex" }
  /** One that `reopens` first gets the present map, if its own is out of date. */
  | { kind: "pair"; tables: string[]; manner: Manner; reopens: boolean }
  | { kind: "readPairs"; half: boolean; collects: boolean; reopens: boolean }
  /** Opens with one more table in the map, or with a `wrong` map. */
  | { kind: "place"; table: string; wrong?: "missing" | "empty" }
  | IndexedAction<Manner>
  /**
   * An export, which may be restored into a namespace of its own, perhaps `afterMs` after a try with a truncated file.
   * A worker `meddles` by starting on that namespace during the try. The export's consumer may `pause` after some lines.
   * A `littered` namespace has heads with nothing in them. A writer `intrudes` on a try with the whole file.
   */
  | {
      kind: "backup";
      restore: boolean;
      afterMs?: number;
      meddles?: boolean;
      littered?: boolean;
      intrudes?: boolean;
      pause?: { lines: number; ms: number };
    }
  | { kind: "inspect"; what: (typeof inspections)[number]; cell: string };

export interface Task {
  name: string;
  client: string;
  /** It starts then, or once its client has a loop free. */
  atMs: number;
  /** Seeds the client's network from then on, so that removing other tasks changes little. */
  seed: number;
  action: Action;
  faults: Fault[];
  /** It starts beside the task before it, whose faults stay armed. */
  joins?: boolean;
}

export const faultKinds = [
  "lost-request",
  "lost-reply",
  /** Fails now and lands after `ms`. */
  "late",
  /** Lands now and again after `ms`. */
  "duplicate",
  /** Lands, and lands again after `ms`, as when a driver resends. The second answer counts. */
  "resent",
  "slow-request",
  "slow-reply",
  /** For `ms`, each call of the client is slow, so that others get between any two of them. */
  "crawl",
  /** Lands without an answer, and the store is then out of reach for `ms`. */
  "outage",
  /** The same, but it does not land. */
  "blackout",
  /** The same, and it lands when the outage ends. */
  "cut-off",
  /** For `ms`, the store refuses the writes that need room. */
  "full",
  /** Lands without an answer, and the store then refuses every write for `ms`. */
  "read-only",
  /** The client freezes for `ms`, with the call not yet out or with the answer not yet in. */
  "pause-before",
  "pause-after",
  /** The client dies, and a new one takes its place after `ms`. */
  "crash-before",
  "crash-after",
  /** The same, but by `db.close()` in the middle of its work. */
  "close",
  "clock-ahead",
  "clock-back",
  /** The task's signal aborts. */
  "cancel",
] as const;

/** It strikes a batch that its task's client sends after the task has started, whatever the batch is for. */
export interface Fault {
  kind: (typeof faultKinds)[number];
  ms: number;
  /** It lasts until then, if that is longer. */
  untilMs?: number;
  /** Which batches count: those with a call that reads like this in the trace. Without it, all do. */
  on?: RegExp;
  /** Or else single calls count, those whose kind reads like this, and only until the client's next task. */
  site?: RegExp;
  /** Whether a second read of a record counts too. */
  rereads?: boolean;
  /** It counts calls only once the task's function is run again. */
  atRerun?: boolean;
  /** It counts no calls, but the microtasks of the first event after the function has returned. */
  atReturn?: boolean;
  /** How many of them it lets pass first. */
  skip: number;
  /** It strikes part of the batch only: the calls that match `on`, or some at random. */
  partial?: boolean;
}

/**
 * A fault that keeps striking some kinds of call, whichever task makes them. A hash picks the kinds, so every place
 * in the library that calls the store is the weak spot of some runs.
 */
export interface Hazard {
  fault: Fault;
  salt: number;
  /** Of all kinds of call, or of those that read like `site`. */
  share: number;
  site?: RegExp;
  /** Whether the kind of the client's previous call counts too. */
  inContext: boolean;
  /** The first letters of the clients that it strikes. */
  clients: string;
  chance: number;
  /** How often it strikes one kind of call at most. */
  strikes: number;
}

/** Every cell that a scenario's transactions put. */
export function cellsPut({ tasks }: Scenario): string[] {
  const steps = tasks.flatMap(({ action }) => (action.kind === "transaction" ? stepsOf(action.plan) : []));
  return [...new Set(steps.flatMap((step) => (step.kind === "append" || step.kind === "put" ? step.cell : [])))].sort();
}
