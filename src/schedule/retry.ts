import { hasCode } from "../base/errors.js";
import { disputeOf } from "../contention/conflict.js";
import type { Client } from "../io/client.js";
import { Session } from "../io/session.js";
import { timedOut } from "../io/wait.js";
import { overdueOf } from "../read/horizon.js";
import { Attempt } from "../transaction/attempt.js";
import type { Draft } from "../transaction/draft.js";
import { isRerunnable } from "../transaction/draft.js";
import type { TransactionSettings } from "../transaction/options.js";
import { beginAside } from "./asides.js";
import { hotCellOf } from "./groups.js";
import { runAsMember } from "./member.js";
import { readBy } from "./needs.js";
import { Runs } from "./runs.js";

type Body<D extends Draft, T> = (draft: D) => T | Promise<T>;

/**
 * Runs `body` and commits, starting again after a conflict. It never does so after an unknown outcome.
 * Only a transaction with a `bodyInGroup` joins groups, where it sees writes that may never commit.
 */
export async function runTransaction<T>(
  client: Client,
  settings: TransactionSettings,
  body: Body<Attempt, T>,
  bodyInGroup?: Body<Draft, T>,
): Promise<T> {
  const runs = new Runs(client, settings, bodyInGroup !== undefined);
  try {
    for (let leftMs = settings.timeoutMs; ; ) {
      client.checkOpen();
      const session = new Session(client, { timeoutMs: leftMs, signal: settings.signal });
      try {
        const clearing = runs.clearWay(session);
        if (clearing) await session.telemetry.time("wait", clearing);
        const holdingBack = runs.holdBack(session);
        if (holdingBack) await holdingBack;
        const alone = (): Promise<T | typeof queues> => runAlone(session, runs, body);
        const result = await (bodyInGroup && runs.joinsGroup
          ? runAsMember(session, runs, bodyInGroup, alone)
          : alone());
        if (result !== queues) return result;
      } catch (error) {
        session.cancel(() => error);
        if (!isRerunnable(error) || runs.count >= settings.maxAttempts) throw error;
        const overdue = overdueOf(error);
        if (overdue && runs.metOverdue(overdue)) continue;
        leftMs = settings.timeoutMs - runs.waitedMs;
        if (leftMs <= 0)
          throw timedOut(runs.waitedMs, `a run with no conflict (the last of ${runs.count}: ${error.message})`, error);
      }
      client.telemetry.count("retries");
    }
  } finally {
    runs.leave();
  }
}

/** In place of a result: the run wanted a hot cell, and queues for it without having tried to commit. */
const queues = Symbol("queues");

async function runAlone<T>(session: Session, runs: Runs, body: Body<Attempt, T>): Promise<T | typeof queues> {
  if (runs.hasLost) await session.telemetry.time("wait", runs.awaitRerun(session));
  session.check();
  const attempt = new Attempt(session, runs.settings, runs.start);
  const endAside = beginAside(session.runtime);
  try {
    const { cellsToLock } = runs;
    if (cellsToLock.length > 0) await attempt.lockAhead(cellsToLock);
    const result = await runs.call(attempt, body);
    runs.returned();
    await attempt.close();
    if (attempt.hasIterator && attempt.hadStrayCalls) runs.stayAlone();
    const hot = runs.mayDefer(attempt) ? hotCellOf(attempt, runs.turns, runs.waitedMs) : undefined;
    if (hot) {
      const rehearsing = attempt.rehearseEntries();
      if (rehearsing) await rehearsing;
      runs.lostAlone(attempt, { cell: hot, holderTs: undefined });
      void attempt.rollback();
      return queues;
    }
    await attempt.commit();
    endAside?.(readBy(attempt));
    return result;
  } catch (thrown) {
    // A heartbeat that finds its lock gone also reports a conflict, but the lock may be gone because it was committed.
    const error = hasCode(thrown, "COMMIT_UNKNOWN") ? thrown : (attempt.conflict ?? thrown);
    if (isRerunnable(error) && !overdueOf(error)) runs.lostAlone(attempt, disputeOf(error));
    if (!isRerunnable(error)) endAside?.(readBy(attempt));
    await attempt.rollback(error);
    throw error;
  }
}
