import { hasCode } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import type { Client } from "../client/client.js";
import { Session } from "../client/session.js";
import type { Turn } from "../client/turns.js";
import { timedOut } from "../client/wait.js";
import type { Cell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import { Attempt } from "./attempt.js";
import { contendedCell } from "./conflict.js";
import { awaitTurn } from "./locking-reads.js";
import type { TransactionSettings } from "./options.js";

/** A retry locks at most this many cells before its function runs. */
const maxContendedCells = 16;

/** What the attempts so far have taught. */
interface Contention {
  firstTs: Timestamp | undefined;
  cells: Cell[];
  turn: Turn | undefined;
}

/** Runs `body` and commits, starting again after a conflict. It never does so after an unknown outcome. */
export async function runTransaction<T>(
  client: Client,
  settings: TransactionSettings,
  body: (attempt: Attempt) => T | Promise<T>,
): Promise<T> {
  const { runtime, telemetry } = client;
  const { timeoutMs, signal } = settings;
  const startedMs = runtime.elapsedMs();
  const contention: Contention = { firstTs: undefined, cells: [], turn: undefined };
  let leftMs = timeoutMs;
  let runs = 0;
  try {
    for (let retries = 0; ; retries++) {
      client.checkOpen();
      const session = new Session(client, { timeoutMs: leftMs, signal });
      let attempt: Attempt | undefined;
      try {
        if (retries > 0) await awaitRetry(session, contention, retries);
        session.check();
        attempt = new Attempt(
          session,
          retries > 0 ? { ...settings, commit: "two-phase" } : settings,
          contention.firstTs,
        );
        if (contention.cells.length > 0) await attempt.locking.lock(contention.cells);
        runs++;
        const result = await (signal ? session.guard(Promise.resolve(body(attempt))) : body(attempt));
        await attempt.commit();
        return result;
      } catch (error) {
        await attempt?.rollback();
        session.cancel(() => error);
        if (!hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD") || runs >= settings.maxAttempts) throw error;
        const waitedMs = runtime.elapsedMs() - startedMs;
        leftMs = timeoutMs - waitedMs;
        if (leftMs <= 0)
          throw timedOut(waitedMs, `a run with no conflict (the last of ${runs}: ${error.message})`, error);
        telemetry.count("retries");
        if (attempt) learn(contention, attempt, contendedCell(error));
      }
    }
  } finally {
    contention.turn?.leave();
  }
}

/** The first retry after a conflict on a cell only queues for it. Later ones back off too. */
async function awaitRetry(session: Session, contention: Contention, retries: number): Promise<void> {
  const { client } = session;
  const [cell] = contention.cells;
  if (retries > 1 || !cell) await session.sleep(backoffMs(client.runtime, retries, 1, 64));
  if (cell) {
    contention.turn ??= client.turns.take(contention.cells);
    await awaitTurn(session, contention.turn, cell);
  }
  client.checkOpen();
}

/** The next attempt will lock the cell that was lost and, if they are few, the others that this one wanted. */
function learn(contention: Contention, attempt: Attempt, lost: Cell | undefined): void {
  contention.firstTs ??= attempt.view.reader?.owner?.firstTs;
  if (!lost) return;
  const { buffer, locks } = attempt;
  const isSmall = buffer.size <= maxContendedCells && locks.ledger.recent.size <= maxContendedCells;
  const wanted = isSmall ? [...buffer.all(), ...locks.ledger.recent.values()].map(({ cell }) => cell) : [];
  const cells = new Map([lost, ...contention.cells, ...wanted].map((cell) => [cell.id, cell]));
  if (cells.size === contention.cells.length) return;
  contention.cells = [...cells.values()].slice(0, maxContendedCells);
  contention.turn?.leave();
  contention.turn = undefined;
}
