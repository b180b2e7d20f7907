import { AsyncLocalStorage } from "node:async_hooks";
import { invalid } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import type { Session } from "../io/session.js";

/** A function that is running, and the cells that no transaction inside it may write. */
interface Enclosure {
  readonly session: Session;
  readonly owns: (cell: Cell) => boolean;
  readonly outer: Enclosure | undefined;
  isRunning: boolean;
}

const enclosures = new AsyncLocalStorage<Enclosure>();
/** Tracking slows every promise of the process, so it is on only while some function is suspected of nesting. */
let running = 0;

/** Runs a transaction's function so that one nested in it, which would make it conflict for ever, is refused. */
export async function enclose<T>(session: Session, owns: Enclosure["owns"], fn: () => T | Promise<T>): Promise<T> {
  const enclosure = { session, owns, outer: enclosures.getStore(), isRunning: true };
  running++;
  try {
    return await enclosures.run(enclosure, fn);
  } finally {
    enclosure.isRunning = false;
    if (--running === 0) enclosures.disable();
  }
}

/** Before the transaction of this session writes or locks the cell. */
export function checkNotNested(session: Session, cell: Cell): void {
  for (let each = running > 0 ? enclosures.getStore() : undefined; each; each = each.outer) {
    if (!each.isRunning || each.session === session || each.session.client !== session.client) continue;
    if (!each.owns(cell)) continue;
    const fault = `A transaction that is nested inside another writes ${describeCell(cell)}, which the outer one uses too`;
    throw invalid(`${fault}, so the outer one could never commit. Write through the outer \`tx\`, not through \`db\`.`);
  }
}

/** Attempts of this process in the order in which they began, and the latest of them to have committed. */
const attempts = { begun: 0, committed: 0 };

/** Gives the attempt's number. */
export function noteBegin(): number {
  return ++attempts.begun;
}

export function noteCommit(number: number): void {
  attempts.committed = Math.max(attempts.committed, number);
}

/** Gives a way to ask whether a whole transaction has run since now. If none has, nothing was nested, at no cost. */
export function watchForCommits(): () => boolean {
  const { begun } = attempts;
  return () => attempts.committed > begun;
}
