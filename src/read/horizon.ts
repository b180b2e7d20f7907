import { ignore, PercolatorError } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { readControl } from "../io/control.js";
import { deadlineClockBoundMs, deadlineClockMs } from "../io/deadline-clock.js";
import type { Session } from "../io/session.js";
import type { Version } from "./reader.js";

const overdueCells = new WeakMap<object, readonly Cell[]>();

/**
 * The one time by which a reader judges deadlines. Only a committed delete hides a cell, so a reader that meets an
 * overdue one is refused, and starts again once that delete is made.
 */
export class Horizon {
  private timeMs: number | Promise<number> | undefined;
  /** Later deadlines are known not to have passed. */
  private readonly boundMs: number = Infinity;
  private readonly beganMs: number | undefined;
  private met: Cell[] | undefined;

  /** With no `timeMs` it is now, or on a store that was not known to have deadlines, when the first one is met. */
  constructor(
    private readonly session: Session,
    timeMs?: number,
  ) {
    const { client } = session;
    this.timeMs = timeMs;
    if (timeMs !== undefined || !client.control.latest.hasDeadlines) return;
    this.beganMs = client.runtime.elapsedMs();
    this.boundMs = deadlineClockBoundMs(client);
    if (!client.hasClock) this.timeMs = this.boundMs;
    if (this.boundMs < Infinity) return;
    // It travels with the first reads.
    this.timeMs = this.readTime();
    this.timeMs.catch(ignore);
  }

  /** Rejects if any of the versions is overdue. Gives nothing if it is plain that none is. */
  check(versions: readonly Version[]): Promise<void> | undefined {
    const isNear = ({ deadlineMs }: Version): boolean => deadlineMs < Infinity && deadlineMs <= this.boundMs;
    return versions.some(isNear) ? this.judge(versions) : undefined;
  }

  private async readTime(): Promise<number> {
    const { session, beganMs } = this;
    const sinceMs = beganMs === undefined ? 0 : session.runtime.elapsedMs() - beganMs;
    // If deadlines are news to the client, the control record makes it act on that.
    const [nowMs] = await Promise.all([deadlineClockMs(session), beganMs ?? readControl(session)]);
    return nowMs - Math.floor(sinceMs);
  }

  private async judge(versions: readonly Version[]): Promise<void> {
    this.timeMs ??= this.readTime();
    const timeMs = await this.timeMs;
    const cells = versions.filter(({ deadlineMs }) => deadlineMs <= timeMs).map(({ cell }) => cell);
    if (!cells[0]) return;
    // Reads that were made together share the list, so that one new start serves them all.
    this.met ??= [];
    this.met.push(...cells);
    throw overdue(this.met, cells[0]);
  }
}

/** For a reader that has met these cells. */
export function overdue(cells: readonly Cell[], named = cells[0] as Cell): PercolatorError {
  const fault = `The ${describeCell(named)} is past its deadline, and could not yet be deleted`;
  const error = new PercolatorError("CONFLICT", `${fault}. Nothing was written; start again.`);
  overdueCells.set(error, cells);
  return error;
}

/** The cells that a reader met, if that is why it failed. */
export function overdueOf(error: unknown): readonly Cell[] | undefined {
  return overdueCells.get(error as object);
}
