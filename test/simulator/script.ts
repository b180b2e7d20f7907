import type { Plan, Step } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { type Action, type Fault, type Scenario, type Settings, withOnePhase } from "./scenario.js";

/** A schedule. The seed decides the network's small delays, and whether the store is ordered. */
export type Script = (seed: number) => Scenario;

/** When, in milliseconds, which client does what, and what then befalls it. */
export type Line = [atMs: number, client: string, action: Action, ...faults: Fault[]];

/** Unless `settings` differ, a round trip takes about 2 ms, a lock expires after 200 and a lease after 600. */
export function script(lines: Line[], settings: Partial<Settings> = {}): Script {
  return (seed) => {
    const ordered = settings.ordered ?? seed % 2 === 0;
    const random = new Random(seed);
    const usual = { latencyMs: 1, roughness: 0, lockTtlMs: 200, retentionMs: Infinity, tuning: {}, loops: 2 };
    // Faults that have not struck when the last task ends are dropped, so background work needs one that comes late.
    const last: Line = [Math.max(...lines.map(([atMs]) => atMs)) + 300, "S", outcome];
    const tasks = [...lines, last].map(([atMs, client, action, ...faults], index) => {
      return { name: `T${index + 1}`, client, atMs, seed: random.integer(0, 2 ** 30), action, faults };
    });
    return {
      seed,
      themes: [],
      settings: { ...usual, ordered, declaredOrdered: ordered, ...settings },
      hazards: [],
      tasks,
    };
  };
}

/** On a store that commits in one phase, with clients that run many tasks at once. */
export function atomicScript(lines: Line[], settings: Partial<Settings> = {}): Script {
  return script(lines, { ordered: true, optional: withOnePhase, loops: 8, ...settings });
}

export const [x, y, z] = ["rx/a", "ry/a", "rz/a"];

export const get = (...cells: string[]): Step => ({ kind: "get", cells });
export const append = (cell: string, bytes?: number): Step => ({ kind: "append", cell, bytes });
export const put = (cell: string): Step => ({ kind: "put", cell });
export const remove = (cell: string): Step => ({ kind: "delete", cell });
export const lock = (cell: string): Step => ({ kind: "lock", cell });
export const wait = (ms: number): Step => ({ kind: "wait", ms });
export const undone = (...steps: Step[]): Step => ({ kind: "savepoint", steps, undo: true });
export const overlap = (...steps: Step[]): Step => ({ kind: "overlap", steps });
export const flush: Step = { kind: "flush" };
export const scan: Step = { kind: "scan", start: "r", end: "s", reverse: false };

export const transaction =
  (plan: Omit<Plan, "steps">, mustCommit = false) =>
  (...steps: Step[]): Action => ({ kind: "transaction", plan: { ...plan, steps }, mustCommit });

export const once = transaction({ style: "manual" });
export const surely = transaction({ style: "manual" }, true);
export const retried = transaction({ style: "retried" });
export const async = transaction({ style: "manual", async: true });
export const twoPhase = transaction({ style: "manual", twoPhase: true });
export const serializable = transaction({ style: "manual", serializable: true });
export const abandoning = transaction({ style: "manual", abandon: true });
/** It gives up on the store after 50 ms. */
export const impatient = transaction({ style: "manual", timeoutMs: 50 });
export const impatientAsync = transaction({ style: "manual", timeoutMs: 50, async: true });
export const fill: Line = [0, "S", once(append(x), append(y), append(z))];

export const gc: Action = { kind: "gc", keepMs: 0 };
export const outcome: Action = { kind: "outcome" };
export const startWorker: Action = { kind: "startWorker", concurrency: 4, watchers: ["chain", "log", "bells"] };
export const ring: Action = { kind: "ring", row: "x", marks: false, writes: false };
export const removeLog: Action = { kind: "removeLog" };
export const stopWorker: Action = { kind: "stopWorker" };
export const settled: Action = { kind: "settled" };

export const reading = (cell: string) => new RegExp(`^get head ${cell}`);
export const locking = (cell: string) => new RegExp(`^(swap|create) head ${cell} \\{LOCKED`);
/** A commit or a release. */
export const unlocking = (cell: string) => new RegExp(`^swap head ${cell} \\{(?!LOCKED)`);

/** The one step of a commit in one phase. */
export const committing = (cell: string) => new RegExp(`^atomic .*head ${cell} \\{`);

/** Strikes the next call like `on`, or a later one, and spares the rest of its batch where the store can. */
export function fault(kind: Fault["kind"], on: RegExp, ms = 0, skip = 0): Fault {
  return { kind, on, ms, skip, partial: true };
}
