import { WriteRefused } from "../base/errors.js";
import { lostLock } from "../contention/conflict.js";
import { readHead, type StoredHead, swapHead } from "../io/heads.js";
import { type Stamp, writeThenStamp } from "../io/order.js";
import { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { lockOf, type Timestamp } from "../protocol/head.js";
import { seal } from "../protocol/push.js";
import { type CommittedOutcome, commitLock, committed } from "../resolve/finish.js";
import { mayBePutBack } from "../resolve/put-back.js";
import { checkAndNotify } from "./check.js";
import { learnOutcome } from "./doubt.js";
import type { Locks } from "./locks.js";
import { prewriteThenStamp } from "./prewrite.js";
import type { Committed, Work } from "./work.js";

/** The `Commit` of the paper's Figure 6. */
export async function commitInTwoPhases(work: Work): Promise<Committed> {
  const { session, locks } = work;
  const { telemetry } = session;
  let stamp = await telemetry.time("prewrite", prewriteThenStamp(work, work.mutations, "two-phase"));
  for (;;) {
    await checkAndNotify(work, stamp);
    const outcome = await telemetry.time("commit-point", passCommitPoint(work, stamp.commitTs));
    if (outcome) return { commitTs: outcome.commitTs, finish: (later) => locks.commitSecondaries(later, outcome) };
    // A reader has passed us, and our commitTs may lie below its snapshot.
    stamp = await sealThenStamp(work);
  }
}

/** **The commit point.** Gives `undefined` if the primary was pushed first. */
async function passCommitPoint(work: Work, commitTs: Timestamp): Promise<CommittedOutcome | undefined> {
  const { session, locks, timeoutMs } = work;
  session.check();
  // From here on the signal is not heeded: once the swap is sent, the caller needs its outcome.
  const steady = new Session(session.client, { timeoutMs });
  const sent = steady.watchSwaps();
  const outcome = committed({ commitTs, recovered: false });
  const doubt = { ...locks.name, afterTs: commitTs - 1 };
  try {
    const fate = await commitPrimary(steady, locks, outcome);
    if (fate === "committed") return outcome;
    if (fate === "pushed") return undefined;
  } catch (failure) {
    if (failure instanceof WriteRefused && !sent.mayHaveChanged(doubt.primary.key)) throw failure;
    return await learnOutcome(work, doubt, failure);
  }
  return await learnOutcome(work, doubt, lostLock(doubt.primary));
}

/**
 * Swaps the primary's lock for its write. A swap that fails or misses may have been applied, so
 * the head is read again. If the lock is `gone` by then, it was either committed or rolled back.
 */
export async function commitPrimary(
  session: Session,
  locks: Locks,
  outcome: CommittedOutcome,
): Promise<"committed" | "pushed" | "gone"> {
  const { startTs, primary } = locks.name;
  // A heartbeat could now only make our own swap miss.
  locks.stopBeat();
  const wait = new Wait(session);
  for (let held = locks.primaryHead as StoredHead; ; ) {
    const lock = lockOf(held.head, startTs);
    if (!lock) return "gone";
    if (lock.pushed) {
      locks.placed(held);
      return "pushed";
    }
    if (await commitLock(session, held, lock, outcome, wait)) return "committed";
    held = await readHead(session, primary);
    if (await mayBePutBack(session, held, startTs)) return "gone";
  }
}

/** Answers a push. A commitTs that is taken after the seal is above the snapshot of everyone who passed. */
function sealThenStamp({ session, locks }: Work): Promise<Stamp> {
  const { startTs, primary } = locks.name;
  return writeThenStamp(session, async () => {
    const wait = new Wait(session);
    for (let held = locks.primaryHead as StoredHead, tries = 0; ; tries++) {
      const lock = lockOf(held.head, startTs);
      if (!lock) throw lostLock(primary);
      const sealed = lock.pushed
        ? await swapHead(session, held, seal(held.head, lock, session.runtime.wallMs()), wait)
        : held;
      if (sealed) {
        session.telemetry.count("seals");
        locks.placed(sealed);
        return tries === 0;
      }
      held = await readHead(session, primary);
    }
  });
}
