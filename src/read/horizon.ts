import { PercolatorError } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { readControl } from "../io/control.js";
import { deadlineClockMs } from "../io/deadlines.js";
import type { Session } from "../io/session.js";
import type { Version } from "./reader.js";

const overdueCells = new WeakMap<object, readonly Cell[]>();

/**
 * The one time by which a reader judges deadlines. Only a committed delete hides a cell, so a reader that meets an
 * overdue one is refused, and starts again once that delete is made.
 */
export class Horizon {
  private timeMs: number | Promise<number> | undefined;
  private met: Cell[] | undefined;

  /** With no `timeMs`, it is now. Where deadlines are known to exist, the question travels with the first reads. */
  constructor(
    private readonly session: Session,
    timeMs?: number,
  ) {
    this.timeMs = timeMs ?? (session.client.control.latest.hasDeadlines ? deadlineClockMs(session) : undefined);
  }

  /** Rejects if any of the versions is overdue. */
  async check(versions: readonly Version[]): Promise<void> {
    const { session } = this;
    // This is news to the client, and the control record makes it act on that.
    this.timeMs ??= Promise.all([deadlineClockMs(session), readControl(session)]).then(([timeMs]) => timeMs);
    const timeMs = await this.timeMs;
    const cells = versions.filter(({ deadlineMs }) => deadlineMs <= timeMs).map(({ cell }) => cell);
    if (!cells[0]) return;
    // Reads that were made together share the list, so that one new start serves them all.
    this.met ??= [];
    this.met.push(...cells);
    const fault = `The ${describeCell(cells[0])} is past its deadline, and could not yet be deleted`;
    const error = new PercolatorError("CONFLICT", `${fault}. Nothing was written; start again.`);
    overdueCells.set(error, this.met);
    throw error;
  }
}

/** The cells that a reader met, if that is why it failed. */
export function overdueOf(error: unknown): readonly Cell[] | undefined {
  return overdueCells.get(error as object);
}
