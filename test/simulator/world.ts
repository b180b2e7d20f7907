import type { Counters } from "../../src/io/telemetry.js";
import type { Attempt } from "../checker/history.js";
import { Random } from "../checker/random.js";
import type { Moment } from "../checker/recorder.js";
import { listOf } from "../checker/steps.js";
import type { Library } from "./library.js";
import { Referee } from "./referee/index.js";
import { type Action, cellsPut, type Fault, type Scenario, type Settings } from "./scenario.js";
import { SimulatedStore } from "./store.js";
import { VirtualProcess, VirtualTime } from "./virtual-time.js";

export interface Violation {
  /** An anomaly's kind, or `rule`, `stuck`, `needless`, `retry`, `leftover`, `observer`, `recipe`, `backup`, `admin`, `model` or `error`. */
  kind: string;
  message: string;
}

/** How often each rare branch and each fault was reached. */
export type Counts = Record<string, number>;

export function addCounts(total: Counts, more: Counts | Counters): void {
  for (const [name, count] of Object.entries(more)) total[name] = (total[name] ?? 0) + count;
}

/** What the clients of one run share, and all that is noted of them. */
export class World {
  readonly time = new VirtualTime();
  /** For what belongs to no client. */
  readonly random: Random;
  readonly settings: Settings;
  readonly cells: string[];
  readonly history = new Map<string, Attempt>();
  /** The attempts that were reported as `COMMIT_UNKNOWN`. */
  readonly unknown: Attempt[] = [];
  readonly moments: Moment[] = [];
  readonly violations: Violation[] = [];
  readonly counts: Counts = {};
  readonly lines: string[] = [];
  readonly trace: ((client: string, text: string) => void) | undefined;
  /** Runs of a transaction's function or of a handler, and snapshots. */
  transactions = 0;
  readonly processes: VirtualProcess[] = [];
  /** When the last fault so far will have run its course. */
  calmAtMs = 0;
  /** Whether any fault has struck, and whether any clock has been wrong. */
  disturbed = false;
  skewed: boolean;
  healed = false;
  private readonly stores = new Map<string, SimulatedStore>();
  private readonly ticks: number[] = [];

  constructor(
    readonly library: Library,
    readonly scenario: Scenario,
    traced: boolean,
  ) {
    this.settings = scenario.settings;
    this.random = new Random(scenario.seed, -1);
    this.skewed = Boolean(scenario.settings.skewMs);
    this.cells = cellsPut(scenario);
    const line = (client: string, text: string) =>
      `${this.time.nowMs.toFixed(1).padStart(8)} ${client.padEnd(3)} ${text}`;
    this.trace = traced ? (client, text) => void this.lines.push(line(client, text)) : undefined;
  }

  /** The checker's clock. It orders also what happens in one virtual moment. */
  readonly now = (): number => this.ticks.push(this.time.nowMs);

  /** The virtual time of one of its readings. */
  msAt(tick: number): number {
    return this.ticks[tick - 1];
  }

  newProcess(seed: number): VirtualProcess {
    const process = new VirtualProcess(this.time, seed);
    this.processes.push(process);
    return process;
  }

  storeOf(namespace: string): SimulatedStore {
    let store = this.stores.get(namespace);
    if (store) return store;
    const [home] = namespace.split(" ");
    if (home !== namespace) store = new SimulatedStore(this, false, this.storeOf(home).referee);
    else store = new SimulatedStore(this, true, this.settings.unrefereed ? undefined : new Referee(this));
    this.stores.set(namespace, store);
    return store;
  }

  unrefereedStore(namespace: string): SimulatedStore {
    this.stores.set(namespace, new SimulatedStore(this, true, undefined));
    return this.storeOf(namespace);
  }

  /** Of the database that most tasks use. */
  get referee(): Referee | undefined {
    return this.storeOf("percolator").referee;
  }

  /** Whether any task is of one of these kinds. */
  uses(...kinds: Action["kind"][]): boolean {
    return this.scenario.tasks.some(({ action }) => kinds.includes(action.kind));
  }

  /** Has the checker judge a value that must reflect every write of its cell that was acknowledged before `since`. */
  noteRead(id: string, since: number, cell: string, value: string | undefined): void {
    let began = since;
    for (const { outcome, finished, ended = Infinity, operations: done } of this.history.values()) {
      // A commit takes its place in the order before it notifies, and so before it is acknowledged.
      const isOpen = outcome === "unknown" || (outcome === "committed" && ended > since);
      if (isOpen && done.some((each) => each.kind === "write" && each.cell === cell)) began = Math.min(began, finished);
    }
    const operations = [{ kind: "read", cell, list: listOf(value) } as const];
    this.history.set(id, { id, began, finished: this.now(), outcome: "committed", isDerived: true, operations });
  }

  violate(kind: string, message: string): void {
    this.violations.push({ kind, message });
    this.trace?.("", `VIOLATION ${kind}: ${message}`);
  }

  readonly fail = (error: unknown): void => {
    const { code, stack } = error as { code?: string; stack?: string };
    this.violate(code ? `error ${code}` : "error", stack ?? String(error));
  };

  struck(client: string, { kind, ms, partial }: Fault): void {
    addCounts(this.counts, { [`fault ${kind}`]: 1, "fault partial": partial ? 1 : 0 });
    this.disturbed = true;
    this.skewed ||= kind.startsWith("clock");
    this.calmAtMs = Math.max(this.calmAtMs, this.time.nowMs + ms);
    this.trace?.(client, `FAULT ${kind} (${ms} ms)${partial ? " on part of the next batch" : ""}`);
  }
}
