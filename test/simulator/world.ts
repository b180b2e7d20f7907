import type { Counters } from "../../src/client/telemetry.js";
import { Records } from "../../src/store/memory/records.js";
import type { Attempt } from "../checker/history.js";
import type { Library } from "./library.js";
import { cellsPut, type Fault, type Scenario, type Settings } from "./scenario.js";
import { VirtualTime } from "./virtual-time.js";

export interface Violation {
  /** An anomaly's kind, or `stuck`, `leftover`, `observer` or `error`. */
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
  /** The memory store, without its promises and copies. */
  readonly store = new Records((value) => value);
  readonly settings: Settings;
  readonly cells: string[];
  readonly history = new Map<string, Attempt>();
  /** The attempts that were reported as `COMMIT_UNKNOWN`. */
  readonly unknown: Attempt[] = [];
  readonly violations: Violation[] = [];
  readonly counts: Counts = {};
  readonly lines: string[] = [];
  readonly trace: ((client: string, text: string) => void) | undefined;
  /** Runs of a transaction's function or of a handler, and snapshots. */
  transactions = 0;
  processes = 0;
  /** When the last fault so far will have run its course. */
  calmAtMs = 0;
  healed = false;
  private ticks = 0;

  constructor(
    readonly library: Library,
    readonly scenario: Scenario,
    traced: boolean,
  ) {
    this.settings = scenario.settings;
    this.cells = cellsPut(scenario);
    const line = (client: string, text: string) =>
      `${this.time.nowMs.toFixed(1).padStart(8)} ${client.padEnd(3)} ${text}`;
    this.trace = traced ? (client, text) => void this.lines.push(line(client, text)) : undefined;
  }

  /** The checker's clock. It orders also what happens in one virtual moment. */
  readonly now = (): number => ++this.ticks;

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
    this.calmAtMs = Math.max(this.calmAtMs, this.time.nowMs + ms);
    this.trace?.(client, `FAULT ${kind} (${ms} ms)${partial ? " on part of the next batch" : ""}`);
  }
}
