import { setTimeout as sleep } from "node:timers/promises";
import { type Database, table } from "percolator-kv";
import type { Attempt } from "../checker/history.js";
import { everyMode, type Mix, type Plan } from "../checker/plan.js";
import { Recorder } from "../checker/recorder.js";
import type { Lists } from "../checker/steps.js";
import { journal, now } from "./journal.js";

export const lists: Lists = table("lists");

/** Long values do not fit in a head. Only a flush after a write counts, so there are more of them. */
export const mix: Mix = { ...everyMode, rows: 40, longBytes: 3000, steps: { ...everyMode.steps, flush: 3 } };

/** Each client commits in its own way: as `"auto"` decides, in two phases or async, or in all three. */
export const commitMixes = [{ async: 0, twoPhase: 0 }, { async: 0.5, twoPhase: 1 }, {}];

/** Short transactions on one cell, which a client comes to run in groups. */
export const hotMix: Mix = {
  ...mix,
  rows: 1,
  columns: 1,
  maxSteps: 2,
  locking: 0,
  styles: { retried: 1, manual: 0, snapshot: 0, past: 0 },
  steps: { ...mix.steps, append: 30, lock: 0, flush: 0, scan: 0, wait: 0 },
};

/**
 * The unit of a run's timeouts and outages. It is short, so that locks expire and history is collected many times in
 * a run of seconds, but well above what a transaction takes here and now, or rivals would only roll each other back.
 */
export async function fittingLockTtlMs(db: Database): Promise<number> {
  const probe = table<{ count: number }>("probe");
  const timesMs: number[] = [];
  for (let count = 0; count < 5; count++) {
    const startedMs = performance.now();
    await db.transaction((tx) => tx.set(probe, "probe", "count", count));
    timesMs.push(performance.now() - startedMs);
  }
  const medianMs = timesMs.sort((a, b) => a - b)[2];
  return Math.round(Math.min(Math.max(400, 10 * medianMs), 3000));
}

export function recorderFor(db: Database, folder: string, name: string) {
  return new Recorder({ db, lists, now, sleep, record: journal(folder, name) });
}

/** With less than this, a run that finds nothing has shown nothing. */
export const minimum = {
  commits: 100,
  async: 5,
  "one-phase": 5,
  "joined a group": 5,
  serializable: 5,
  getForUpdate: 5,
  flush: 3,
  "observer runs": 20,
  collections: 2,
};

export type Tally = Record<keyof typeof minimum, number>;

/** What an attempt adds to the tally. Only one that committed a write counts. */
export function meritsOf(plan: Plan, attempt: Attempt | undefined): (keyof Tally)[] {
  if (attempt?.outcome !== "committed" || !attempt.operations.some(({ kind }) => kind === "write")) return [];
  const merits: (keyof Tally)[] = ["commits"];
  if (plan.serializable) merits.push("serializable");
  if (attempt.operations.some((operation) => operation.kind === "read" && operation.locking))
    merits.push("getForUpdate");
  const firstWrite = plan.steps.findIndex(({ kind }) => kind === "append" || kind === "put" || kind === "delete");
  if (firstWrite >= 0 && plan.steps.slice(firstWrite).some(({ kind }) => kind === "flush")) merits.push("flush");
  return merits;
}
