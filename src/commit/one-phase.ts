import { PercolatorError } from "../base/errors.js";
import { overwritten } from "../contention/conflict.js";
import { describeCell } from "../encoding/cell.js";
import { bulkBytes, carry } from "../io/bulk.js";
import { checkSafePoint, currentControl } from "../io/control.js";
import { noteDead } from "../io/dead-cells.js";
import { findWrite } from "../io/history.js";
import { countNotices } from "../io/notifications.js";
import { admitWrites, hasPlacements } from "../io/placed.js";
import { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lastCommitTs } from "../protocol/bury.js";
import { changedSince, type Timestamp, writeAt } from "../protocol/head.js";
import { requireUnchanged } from "../read/read-set.js";
import { decide } from "../resolve/transaction-name.js";
import { type AtomicStep, atomicStep } from "./atomic-step.js";
import { learnOutcome } from "./doubt.js";
import { type Footprint, headsOf, readAgain, remembered } from "./footprint.js";
import type { Committed, Work } from "./work.js";

/**
 * Commits with no lock, on a store that checks and changes several records in one step, and takes the commitTs in that
 * step too. Gives `undefined`, with nothing written, if the transaction needs two phases after all.
 */
export async function commitInOnePhase(work: Work): Promise<Committed | undefined> {
  const { session, identity, view } = work;
  const what = (): string => `commit ${describeCell((work.mutations[0] as Work["mutations"][number]).cell)}`;
  const wait = new Wait(session);
  let footprint = await remembered(work);
  const snapshotTs = (view.current ?? (await view.ready)).ts;
  for (; footprint; wait.lostRace(what)) {
    // The step holds only if all these heads are still as we see them here.
    const heads = headsOf(footprint);
    for (const { cell, head } of footprint.written) if (changedSince(head, snapshotTs)) throw overwritten(cell);
    for (const stored of heads) requireUnchanged(stored, snapshotTs);
    // A lock's owner may already have a lower commitTs than we would get.
    if (heads.some(({ head }) => head.lock)) return undefined;

    // A name at or below a fence or the collector's lines could not be fenced any more, should we fall into doubt.
    const least = Math.max(
      session.client.control.latest.safePoint,
      session.client.control.latest.buryBelow,
      ...footprint.written.map(({ head }) => head.fence + 1),
    );
    if (identity.owner && identity.owner.startTs < least) identity.drop();
    const { startTs } = await identity.forWriting(least);
    const oldestTs = Math.min(snapshotTs, startTs);
    const control = await checkSafePoint(session, oldestTs, what);
    // The guards say nothing of graves.
    if (oldestTs < control.buryBelow) return undefined;
    work.precondition?.(control);
    work.checkIndexes(control);
    if (hasPlacements(control)) {
      if (work.isSerializable) view.reads?.requirePlaces(session, control);
      // If this changes the control record, the step misses its guard and is made again.
      await admitWrites(
        session,
        control,
        footprint.written.map(({ cell }) => cell),
      );
    }
    const step = atomicStep(work, footprint, startTs, control);
    if (!step || !session.client.isHome(step.operation)) return undefined;

    session.check();
    const answer = await passCommitPoint(work, step, footprint);
    if (typeof answer === "number") {
      session.telemetry.count("onePhaseCommits");
      for (const { cell, value } of work.mutations) if (!value) noteDead(session.client, cell);
      if (step.notices.length > 0) session.client.wake(countNotices(session, step.notices));
      return { commitTs: answer };
    }
    // Some record had changed. If it was no cell of ours, or only by a lock that came and went, we can still commit.
    identity.drop();
    footprint = answer;
  }
  return undefined;
}

/** **The commit point.** Gives the commitTs or, if the step has not been applied and never will be, the heads as they are now. */
async function passCommitPoint(
  work: Work,
  step: AtomicStep,
  before: Footprint,
): Promise<Timestamp | Footprint | undefined> {
  const { client } = work.session;
  const { oracle } = client;
  // From here on the signal is not heeded: once the step is sent, the caller needs its outcome.
  const steady = new Session(client, { timeoutMs: work.timeoutMs });
  const afterTs = oracle.highest;
  const names = oracle.names?.order() ?? 0;
  const sent = steady.watchSwaps();
  let stamp: Timestamp | undefined;
  try {
    // It is harmless to send again: once it has been applied, its own guards fail.
    const operation = { ...step.operation, counterAtLeast: afterTs, amount: names + 1 };
    stamp = step.bytes < bulkBytes ? await steady.call(operation) : (await carry(steady, [operation]))[0];
    if (stamp === undefined) return await afterMismatch(steady, step, before, afterTs);
    oracle.saw(stamp, afterTs);
    return stamp;
  } catch (error) {
    if (!sent.mayHaveChanged(step.name.primary.key)) throw error;
    return (await learnOutcome(work, { ...step.name, afterTs }, error)).commitTs;
  } finally {
    oracle.names?.delivered(names, stamp && stamp - 1);
  }
}

/** A mismatch may be the answer to a resend, and hide our own applied write. Another copy may still be on its way, too. */
async function afterMismatch(
  session: Session,
  { operation, name, control }: AtomicStep,
  before: Footprint,
  afterTs: Timestamp,
): Promise<Timestamp | Footprint | undefined> {
  // A revision never comes back, so a guard on one fails for good. A record can be absent again, and a range as it was.
  const mayHoldAgain = operation.ranges.length > 0 || headsOf(before).some(({ revision }) => revision === undefined);
  const hasFailedForGood = !mayHoldAgain || session.client.control.version > control.version;
  const [now] = await Promise.all([readAgain(session, before), session.now()]);
  // Only a head that was read after the step had failed for good can show that it was never applied.
  const witnesses = now.written.filter(({ head, revision }, at) => {
    const expected = before.written[at]?.revision;
    // A write above the collector's lines keeps its head until they move, and the step guards them too.
    const staysPresent = lastCommitTs(head) > Math.max(control.safePoint, control.buryBelow);
    return hasFailedForGood || (expected === undefined ? staysPresent : revision !== expected);
  });
  const complete = witnesses.find(({ head }) => writeAt(head.writes, afterTs));
  const witness = complete ?? witnesses[0];

  // Only then do we fence: a fence after each ordinary conflict would make the rivals at a hot cell miss in turn.
  if (!witness) {
    const outcome = await decide(session, { ...name, afterTs }, "abandon");
    return outcome.kind === "committed" ? outcome.commitTs : whole(await readAgain(session, before));
  }
  const write = await findWrite(session, witness, name.startTs, complete ? Infinity : afterTs);
  if (write) return write.commitTs;
  if (complete || afterTs >= (await currentControl(session)).pruneBelow) return whole(now);
  throw new PercolatorError("SNAPSHOT_TOO_OLD", `The history of ${describeCell(witness.cell)} was collected.`);
}

function whole(footprint: Footprint): Footprint | undefined {
  return footprint.isWhole ? footprint : undefined;
}
