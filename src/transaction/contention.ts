import { hasCode } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import type { Client } from "../client/client.js";
import type { Session } from "../client/session.js";
import type { Turn } from "../client/turns.js";
import type { Cell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import type { Attempt, Rerun } from "./attempt.js";
import { conflict, contendedCell } from "./conflict.js";
import { awaitTurn } from "./locking-reads.js";

/** A rerun queues for at most this many cells. */
const maxContendedCells = 16;
/** A turn keeps off this client's rivals for free. Locks keep off all, but one who waits for some holds others up. */
const rerunsWithoutLocks = 2;
/** A run that takes longer is not worth risking again. */
const cheapRunMs = 20;

/** What the failed attempts of one transaction have taught. */
export class Contention implements Rerun {
  firstTs: Timestamp | undefined;
  private cells: Cell[] = [];
  private turn: Turn | undefined;
  private failures = 0;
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
    if (this.failures > 1 || !cell) await session.sleep(backoffMs(client.runtime, this.failures, 2, 32));
    if (cell) {
      this.turn ??= client.turns.take(this.cells);
      await awaitTurn(session, this.turn, cell);
    }
    client.checkOpen();
  }

  leave(): void {
    this.turn?.leave();
    this.turn = undefined;
  }
}

/** Throws `CONFLICT` if another transaction of this client has its turn at a cell to write: one of the two would lose. */
export function checkTurns({ turns }: Client, { buffer, locks }: Attempt): void {
  if (turns.isIdle || locks.primary || buffer.size > maxContendedCells) return;
  const taken = buffer.all().find(({ cell }) => turns.isTaken(cell));
  if (taken) throw conflict(taken.cell, "is being written by another transaction of this client");
}
