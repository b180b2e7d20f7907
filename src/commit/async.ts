import { lostLock } from "../contention/conflict.js";
import { missesIndex } from "../encoding/index-cells.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { committed } from "../resolve/finish.js";
import { outcomeOf } from "../resolve/status.js";
import { checkAndNotify } from "./check.js";
import { learnOutcome } from "./doubt.js";
import type { Locks } from "./locks.js";
import { prewriteThenStamp } from "./prewrite.js";
import { commitPrimary } from "./two-phase.js";
import type { Committed, Work } from "./work.js";

/** The primary lists the secondaries, and anyone who finds them all locked may commit. So the last lock is the commit point. */
export async function commitAsync(work: Work): Promise<Committed> {
  const { session, locks } = work;
  const sent = session.watchSwaps();
  const { catalogueId } = session.client.control.latest;
  try {
    const stamp = await session.telemetry.time("prewrite", prewriteThenStamp(work, work.mutations, "async"));
    await checkAndNotify(work, stamp);
    // Recovery rolls us back for lacking an index's entries, and may have done so for one that has been dropped since.
    // A computed one may get a `sinceTs` below our name at any moment.
    const indexes = stamp.control.indexes.map((index) =>
      index.state === "computed" ? { ...index, sinceTs: 0 } : index,
    );
    const mayBeRefused =
      stamp.control.catalogueId !== catalogueId || missesIndex(indexes, locks.recentCells, locks.name.startTs);
    if (mayBeRefused) return await commitBeforeAcknowledging(work, stamp.commitTs);
    session.telemetry.count("asyncCommits");
    return { commitTs: undefined, finish: (later) => finishAsync(later, locks, stamp.commitTs) };
  } catch (error) {
    if (!locks.mayAllStand || !work.mutations.every(({ cell }) => sent.mayHaveChanged(cell.key))) throw error;
    // Others may have committed us, and we may have locked a cell again after its head was collected.
    locks.forgetHeads();
    const outcome = await learnOutcome(work, { ...locks.name, afterTs: locks.name.startTs }, error);
    session.telemetry.count("asyncCommits");
    return { commitTs: undefined, finish: (later) => locks.commitSecondaries(later, outcome) };
  }
}

async function commitBeforeAcknowledging({ session, locks }: Work, commitTs: Timestamp): Promise<Committed> {
  const own = committed({ commitTs, recovered: false });
  const fate = await session.telemetry.time("commit-point", commitPrimary(session, locks, own));
  if (fate !== "committed") throw lostLock(locks.name.primary);
  session.telemetry.count("asyncCommits");
  return { commitTs: undefined, finish: (later) => locks.commitSecondaries(later, own) };
}

async function finishAsync(session: Session, locks: Locks, commitTs: Timestamp): Promise<void> {
  const own = committed({ commitTs, recovered: false });
  const fate = await session.telemetry.time("commit-point", commitPrimary(session, locks, own));
  // Whoever recovered it gave it a commitTs of their own.
  const outcome = fate === "committed" ? own : await outcomeOf(session, { ...locks.name, intent: "force" });
  await locks.commitSecondaries(session, outcome);
}
