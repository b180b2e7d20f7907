import { randomUUID } from "node:crypto";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type Database, open } from "percolator-kv";
import { hasCode, messageOf } from "../../src/base/errors.js";
import { check } from "../checker/check.js";
import type { Attempt } from "../checker/history.js";
import { demandLiveness } from "./aftermath.js";
import { Fleet } from "./fleet.js";
import { readHistory } from "./journal.js";
import { Nemesis, type Schedule } from "./nemesis.js";
import type { Stage } from "./set-ups.js";
import { fittingLockTtlMs, minimum, type Tally } from "./workload.js";

export interface Result {
  /** Empty if the run passed. */
  problems: string[];
  /** Counts of what happened, by topic. */
  figures: Record<string, Record<string, number>>;
  lockTtlMs: number;
  namespace: string;
  /** Where the history is. It is removed if the run passed. */
  folder: string;
}

/** Runs clients on a store under faults, in a new namespace, and judges what they saw. */
export async function runChaos({ url, env, faults }: Stage, schedule: Schedule): Promise<Result> {
  const namespace = `chaos-${randomUUID().slice(0, 8)}`;
  const asJudge = async <T>(work: (db: Database) => Promise<T>) => {
    const db = await openPatiently(url, namespace);
    return work(db).finally(() => db.close());
  };
  const lockTtlMs = await asJudge(fittingLockTtlMs);
  const isAtomic = await asJudge(async (db) => db.client.isAtomic);

  const folder = mkdtempSync(join(tmpdir(), "percolator-chaos-"));
  const fleet = new Fleet({ url, namespace, folder, seed: schedule.seed, lockTtlMs }, env);
  const nemesis = new Nemesis(fleet, faults, schedule, folder, isAtomic ? minimum : { ...minimum, "one-phase": 0 });
  const errors: string[] = [];
  const note = (error: unknown) => void errors.push(messageOf(error));
  fleet.fill();
  await nemesis
    .run()
    .then(() => fleet.retire())
    .catch(note);
  await fleet.close();
  // After a failure too, since the last read is what shows a lost write.
  await asJudge((db) => demandLiveness(db, folder)).catch(note);

  const history = readHistory(folder);
  const { anomalies, reads } = check(history);
  const problems = [...anomalies.map(({ kind, message }) => `${kind}: ${message}`), ...fleet.crashes, ...errors];
  if (problems.length > 0) writeFileSync(join(folder, "problems.log"), `${problems.join("\n")}\n`);
  else rmSync(folder, { recursive: true });
  const work = Object.fromEntries(Object.keys(minimum).map((what) => [what, fleet.count(what as keyof Tally)]));
  const figures = { faults: nemesis.fired, work, history: { ...summarize(history), "reads checked": reads } };
  return { problems, figures, lockTtlMs, namespace, folder };
}

/** `open` waits for seconds only, which a busy machine or an election can outlast. */
async function openPatiently(url: string, namespace: string, tries = 4): Promise<Database> {
  try {
    return await open(url, { namespace, retentionMs: Infinity, timeoutMs: 60_000 });
  } catch (error) {
    if (tries === 1 || !hasCode(error, "STORE_UNAVAILABLE")) throw error;
    return openPatiently(url, namespace, tries - 1);
  }
}

function summarize(history: Attempt[]): Record<string, number> {
  const unknown = history.filter(({ outcome }) => outcome === "unknown");
  const reported = unknown.filter(({ error }) => error === "COMMIT_UNKNOWN");
  return {
    attempts: history.length,
    "killed in commit": unknown.length - reported.length,
    "reported unknown": reported.length,
    "of those answered": reported.filter(({ verdicts }) => verdicts).length,
  };
}
