import { hasCode } from "../base/errors.js";
import type { Client } from "../io/client.js";
import { Session } from "../io/session.js";
import { timedOut } from "../io/wait.js";
import { Attempt } from "../transaction/attempt.js";
import type { TransactionSettings } from "../transaction/options.js";
import { Contention, checkTurns } from "./reruns.js";

/** Runs `body` and commits, starting again after a conflict. It never does so after an unknown outcome. */
export async function runTransaction<T>(
  client: Client,
  settings: TransactionSettings,
  body: (attempt: Attempt) => T | Promise<T>,
): Promise<T> {
  const { runtime } = client;
  const { timeoutMs, signal, maxAttempts } = settings;
  const startedMs = runtime.elapsedMs();
  let contention: Contention | undefined;
  let runs = 0;
  try {
    for (let leftMs = timeoutMs, ranAtMs = startedMs; ; ) {
      client.checkOpen();
      const session = new Session(client, { timeoutMs: leftMs, signal });
      let attempt: Attempt | undefined;
      try {
        if (contention) await contention.awaitRerun(session);
        session.check();
        attempt = new Attempt(session, settings, contention);
        if (contention) ranAtMs = runtime.elapsedMs();
        if (contention?.cellsToLock.length) await attempt.locking.lock(contention.cellsToLock);
        runs++;
        const result = await (signal ? session.guard(Promise.resolve(body(attempt))) : body(attempt));
        if (!contention) checkTurns(attempt, settings, startedMs);
        await attempt.commit();
        return result;
      } catch (error) {
        const tookMs = runtime.elapsedMs() - ranAtMs;
        await attempt?.rollback(error);
        session.cancel(() => error);
        if (!hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD") || runs >= maxAttempts) throw error;
        const waitedMs = runtime.elapsedMs() - startedMs;
        leftMs = timeoutMs - waitedMs;
        if (leftMs <= 0)
          throw timedOut(waitedMs, `a run with no conflict (the last of ${runs}: ${error.message})`, error);
        client.telemetry.count("retries");
        contention ??= new Contention(maxAttempts);
        contention.learn(attempt, error, tookMs);
      }
    }
  } finally {
    contention?.leave();
  }
}
