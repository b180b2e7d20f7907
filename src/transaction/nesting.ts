import { AsyncLocalStorage } from "node:async_hooks";
import { hasCode, invalid } from "../base/errors.js";
import { Turns } from "../contention/turns.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { describeIndex, indexOfTable } from "../encoding/index-cells.js";
import type { Client } from "../io/client.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";

/** A function that a refusal has ended is watched for this much longer, since its queue may go on to other nested writes. */
const lingerMs = 1000;

/** A function that is running, and the cells that no transaction inside it may write. */
interface Enclosure {
  readonly session: Session;
  readonly owns: (cell: Cell) => boolean;
  /** Its priority, once it has one. */
  readonly firstTs: Timestamp | undefined;
  /** For the transactions inside it, which cannot queue behind those that wait for it. */
  readonly turns: Turns;
  readonly outer: Enclosure | undefined;
  /** The number of the last attempt that began before it. */
  readonly after: number;
  isWatched: boolean;
  hasRefused: boolean;
}

const enclosures = new AsyncLocalStorage<Enclosure | undefined>();
/** Tracking slows every promise of the process, so it is on only while some function is suspected of nesting. */
let watched = 0;
const refusals = new WeakMap<object, Cell>();

/** Runs a transaction's function so that one nested in it, which would make it conflict for ever, is refused. */
export async function enclose<T>(
  given: Pick<Enclosure, "session" | "owns" | "firstTs">,
  fn: () => T | Promise<T>,
): Promise<T> {
  const { session } = given;
  const enclosure = {
    ...given,
    turns: new Turns(),
    outer: enclosures.getStore(),
    after: attempts.begun,
    isWatched: true,
    hasRefused: false,
  };
  const stopWatching = (): void => {
    enclosure.isWatched = false;
    if (--watched === 0) enclosures.disable();
  };
  let lingers = false;
  watched++;
  try {
    return await enclosures.run(enclosure, fn);
  } catch (error) {
    lingers = enclosure.hasRefused && !hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD");
    throw error;
  } finally {
    if (lingers) session.runtime.timer(lingerMs, "background", stopWatching);
    else stopWatching();
  }
}

/** The function that is known to run around the caller. It waits for what the caller starts, so that must not wait for it. */
export function outerOf(client: Client): Pick<Enclosure, "firstTs" | "turns"> | undefined {
  for (let each = watched > 0 ? enclosures.getStore() : undefined; each; each = each.outer)
    if (each.isWatched && each.session.client === client) return each;
  return undefined;
}

/** For the library's own writes, which are no mistake of the function that happens to cause them. */
export function unnested<T>(fn: () => T): T {
  return watched > 0 ? enclosures.run(undefined, fn) : fn();
}

/** The cell that a nested transaction wanted, if that is why it failed. */
export function nestedAt(error: unknown): Cell | undefined {
  return refusals.get(error as object);
}

/** Before the transaction of this session writes or locks the cell. Given its attempt's number, it is nested in no later function. */
export function checkNotNested(session: Session, cell: Cell, number = Infinity): void {
  for (let each = watched > 0 ? enclosures.getStore() : undefined; each; each = each.outer) {
    if (!each.isWatched || each.session === session || each.session.client !== session.client) continue;
    if (number <= each.after || !each.owns(cell)) continue;
    each.hasRefused = true;
    const index = session.client.control.latest.indexes.find(({ id }) => id === indexOfTable(cell.table));
    const what = index ? `an entry of ${describeIndex(index)}` : describeCell(cell);
    const fault = `A transaction that is nested inside another writes ${what}, which the outer one uses too`;
    const cure = "Write through the outer `tx`, not through `db`. If a queue only started it from there";
    const error = invalid(
      `${fault}, so the outer one could never commit. ${cure}, wrap each job in AsyncResource.bind.`,
    );
    refusals.set(error, cell);
    throw error;
  }
}

/** For the writes as they leave for the store, with those that follow from a row's delete or from an index. */
export function checkNoneNested(session: Session, writes: readonly { readonly cell: Cell }[], number?: number): void {
  if (watched > 0) for (const { cell } of writes) checkNotNested(session, cell, number);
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
