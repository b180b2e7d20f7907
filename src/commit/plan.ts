import { reservationsOf } from "../contention/reservations.js";
import { commitAsync } from "./async.js";
import { mayFit } from "./atomic-step.js";
import { dated } from "./dating.js";
import { commitInOnePhase } from "./one-phase.js";
import { commitInTwoPhases } from "./two-phase.js";
import type { Committed, Work } from "./work.js";

export type CommitMode = "auto" | "two-phase" | "async";

/** The primary of an async commit lists the other cells. */
const asyncKeyLength = 16_384;

/** Chooses a way to commit. It ends in one of three ways: committed, failed for good, or `COMMIT_UNKNOWN`. */
export async function commit(undated: Work, mode: CommitMode): Promise<Committed> {
  const dating = dated(undated.session, undated.mutations);
  const work = dating ? { ...undated, mutations: await dating } : undated;
  const { session, locks, mutations } = work;
  const holdingBack = reservationsOf(session.client).holdBack(work, mutations);
  if (holdingBack) await holdingBack;
  if (locks.primary) return commitInTwoPhases(work);
  if (mode === "async" && mayBeAsync(work)) return commitAsync(work);
  if (mode !== "auto" || !session.client.isAtomic || !mayFit(work)) return commitInTwoPhases(work);
  return (await session.telemetry.time("commit-point", commitInOnePhase(work))) ?? commitInTwoPhases(work);
}

/** Anyone may commit it once its locks are in place, so nothing may be left to check by then. */
function mayBeAsync({ session, view, mutations, weak, isSerializable, precondition }: Work): boolean {
  if (weak.length > 0 || precondition || mutations.length > session.tuning.asyncCells) return false;
  if (mutations.reduce((length, { cell }) => length + cell.id.length, 0) > asyncKeyLength) return false;
  if (!isSerializable || !view.reads) return true;
  const { ranges, cells } = view.reads;
  return ranges.length === 0 && cells.every((read) => mutations.some(({ cell }) => cell.is(read)));
}
