import type { Database } from "percolator-kv";
import { listLocks } from "percolator-kv/admin";
import { hasCode } from "../../src/base/errors.js";
import { cellsOf, type Plan, readEverything } from "../checker/plan.js";
import { waitUntil } from "../servers/programs.js";
import { journal, now, readHistory } from "./journal.js";
import { keepTotals, wrongTotals } from "./totals.js";
import { mix, recorderFor } from "./workload.js";

/** With the faults over and the clients gone, a new client finds nothing stuck. Its transactions join the history. */
export async function demandLiveness(db: Database, folder: string): Promise<void> {
  const recorder = recorderFor(db, folder, "judge");
  const mustCommit = async (name: string, plan: Plan) => {
    const attempt = await recorder.run(name, plan);
    if (attempt?.outcome !== "committed") throw new Error(`${name} failed with no fault: ${attempt?.error}`);
  };

  await settleUnknown(db, folder);
  await mustCommit("read-all", readEverything);
  // Before the cells are written again, which would make up for a lost notification.
  await db.startWorker([keepTotals]);
  await demandTotals(db);
  await mustCommit("write-all", { style: "retried", steps: cellsOf(mix).map((cell) => ({ kind: "append", cell })) });
  await demandTotals(db);
  await demandNoLock(db);
  await mustCommit("read-again", readEverything);
}

/** Also asks about those that their own client has settled, since an answer is for good. */
async function settleUnknown(db: Database, folder: string): Promise<void> {
  const record = journal(folder, "judge");
  for (const attempt of readHistory(folder)) {
    if (attempt.error !== "COMMIT_UNKNOWN") continue;
    try {
      const answer = await db.outcome(attempt.transaction);
      record({ ...attempt, verdicts: [...(attempt.verdicts ?? []), { answer, at: now() }] });
    } catch (error) {
      if (!hasCode(error, "SNAPSHOT_TOO_OLD")) throw error;
    }
  }
}

async function demandTotals(db: Database): Promise<void> {
  await db.settled();
  const faults = await wrongTotals(db);
  if (faults.length > 0) throw new Error(faults.join("\n"));
}

/** A lock that nobody meets is left to the collector, which must first see its owner's lease lapse. */
async function demandNoLock(db: Database): Promise<void> {
  const isFree = async () => {
    await db.gc({ keepMs: 0 });
    return (await listLocks(db).next()).done === true;
  };
  await waitUntil("no lock is left", isFree, 30_000);
}
