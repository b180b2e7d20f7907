import { hasCode } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import { conflict, contendedCell } from "../contention/conflict.js";
import type { Turn } from "../contention/turns.js";
import type { Cell } from "../encoding/cell.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Attempt, Rerun } from "../transaction/attempt.js";
import { awaitTurn } from "../transaction/locking-reads.js";
import type { TransactionSettings } from "../transaction/options.js";

/** A rerun queues for at most this many cells. */
const maxContendedCells = 16;
/** A turn keeps off this client's rivals for free. Locks keep off all, but one who waits for some holds others up. */
const rerunsWithoutLocks = 2;
/** A run that takes longer is not worth risking again. */
const cheapRunMs = 20;
/** One who keeps failing for this long waits for a lock, and must not keep others from its other cells meanwhile. */
const stalledAfterMs = 50;
/** With less time than this, a transaction does not count on getting a turn. */
const minTimeoutMs = 1000;

/** What the failed attempts of one transaction have taught. */
export class Contention implements Rerun {
  firstTs: Timestamp | undefined;
  private cells: Cell[] = [];
  private turn: Turn | undefined;
  private failures = 0;
  private firstTurnAtMs = Infinity;
  private locksFirst: boolean;

  /** With a limit on its runs, a transaction risks none. */
  constructor(maxAttempts: number) {
    this.locksFirst = maxAttempts !== Infinity;
  }

  get hasTurn(): boolean {
    return this.turn !== undefined;
  }

  /** The cells to lock before the function runs. */
  get cellsToLock(): readonly Cell[] {
    return this.locksFirst || this.cells.length === 1 ? this.cells : [];
  }

  /** The next attempt will queue for the cell that was lost and, if they are few, the others that this one wanted. */
  learn(attempt: Attempt | undefined, error: unknown, tookMs: number): void {
    this.failures++;
    if (!attempt) return;
    this.firstTs ??= attempt.view.reader?.owner?.firstTs;
    this.locksFirst ||= this.failures > rerunsWithoutLocks || tookMs > cheapRunMs || attempt.tookLockingRead;
    const lost = hasCode(error, "CONFLICT") ? contendedCell(error) : undefined;
    if (!lost) return;
    const { buffer, locks } = attempt;
    const isSmall = buffer.size <= maxContendedCells && locks.ledger.recent.size <= maxContendedCells;
    const wanted = isSmall ? [...buffer.all(), ...locks.ledger.recent.values()].map(({ cell }) => cell) : [];
    const cells = new Map([lost, ...this.cells, ...wanted].map((cell) => [cell.id, cell]));
    if (cells.size === this.cells.length) return;
    this.cells = [...cells.values()].slice(0, maxContendedCells);
    this.leave();
  }

  /** The first rerun after a conflict on a cell only queues for it. Later ones back off too. */
  async awaitRerun(session: Session): Promise<void> {
    const { client } = session;
    const [cell] = this.cells;
    if (client.runtime.elapsedMs() - this.firstTurnAtMs > stalledAfterMs) this.leave();
    if (this.failures > 1 || !cell) await session.sleep(backoffMs(client.runtime, this.failures, 2, 32));
    if (cell) {
      this.turn ??= client.turns.take(this.cells);
      await awaitTurn(session, this.turn, cell);
      this.firstTurnAtMs = Math.min(this.firstTurnAtMs, client.runtime.elapsedMs());
    }
    client.checkOpen();
  }

  leave(): void {
    this.turn?.leave();
    this.turn = undefined;
  }
}

/**
 * Throws `CONFLICT` if a first run that is cheap to repeat would write a cell at which another transaction of this
 * client has its turn. One of the two would lose.
 */
export function checkTurns(attempt: Attempt, settings: TransactionSettings, startedMs: number): void {
  const { turns, runtime } = attempt.session.client;
  const { buffer, locks } = attempt;
  if (turns.isIdle || settings.maxAttempts !== Infinity || settings.timeoutMs < minTimeoutMs) return;
  if (locks.primary || attempt.tookLockingRead || buffer.size > maxContendedCells) return;
  const taken = runtime.elapsedMs() - startedMs <= cheapRunMs && buffer.all().find(({ cell }) => turns.isTaken(cell));
  if (taken) throw conflict(taken.cell, "is being written by another transaction of this client");
}
