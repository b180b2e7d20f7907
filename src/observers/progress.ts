import { PercolatorError } from "../base/errors.js";
import { describeCell, nameOf, quote } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { progressKey } from "../encoding/keys.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { markFailure, type Pending, pendingPages, setAsideFor } from "./pending.js";
import { registrations } from "./registry.js";

export interface ObserverStatus {
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  /** Whether it has been notified of all the data that was there before it. */
  readonly backfilled: boolean;
  /** Cells that wait to be processed. */
  readonly backlog: number;
  /** Cells that were set aside. */
  readonly failed: number;
  /** The age of the oldest notification in the backlog, or 0. A later change to a cell renews its notification. */
  readonly lagMs: number;
  /** The error of some change that has failed and is not yet processed. */
  readonly error?: string;
}

/** A change that was set aside because its handler kept throwing. */
export interface ObserverFailure {
  readonly observer: string;
  readonly table: string;
  readonly row: string;
  readonly column: string;
  readonly attempts: number;
  /** The message of the last error. */
  readonly error: string;
  readonly at: Date;
}

const settledPageRecords = 16;
const maxSettledPauseMs = 200;

/** Waits until no observer has anything left to do. */
export async function awaitSettled(session: Session): Promise<void> {
  const progress = async (): Promise<unknown> => (await session.call({ kind: "get", ...progressKey }))?.revision;
  const wait = new Wait(session);
  let busy: string[] = [];
  for (;;) {
    const [before, observers] = await Promise.all([progress(), registrations(session)]);
    const states = await Promise.all(observers.map((observer) => stateOf(session, observer)));
    const names = observers.filter((_, index) => states[index] === "busy").map(({ name }) => quote(name));
    // Work can appear behind the scan, but only from a run that has then marked its progress.
    if (names.length === 0 && (await progress()) === before) {
      const failure = states.find((state) => typeof state === "object");
      if (failure) throw failed(failure);
      return;
    }
    busy = wait.waitedMs < session.timeoutMs / 2 && names.length > 0 ? names : [...new Set([...busy, ...names])];
    await wait.forRival(
      () => `observers ${busy.join(", ")} (is a worker running, and is there no cycle?)`,
      maxSettledPauseMs,
    );
  }
}

async function stateOf(session: Session, observer: Registration): Promise<"busy" | "idle" | ObserverFailure> {
  if (!observer.backfilled) return "busy";
  let failure: ObserverFailure | undefined;
  for await (const page of pendingPages(session, observer, Math.min(settledPageRecords, session.tuning.pageRecords))) {
    if (!page.every(setAsideFor)) return "busy";
    failure ??= page[0] && failureOf(observer, page[0]);
  }
  return failure ?? "idle";
}

function failed(failure: ObserverFailure): PercolatorError {
  const fault = `Observer ${quote(failure.observer)} gave up on ${describeCell(failure)}: ${failure.error}`;
  const message = `${fault}. All else is processed. See db.failures(), then call db.retryFailures().`;
  return new PercolatorError("OBSERVER_FAILED", message, { cause: failure });
}

function failureOf({ name }: Registration, pending: Pending): ObserverFailure | undefined {
  const failure = setAsideFor(pending);
  if (!failure) return undefined;
  const { attempts, error, wallMs } = failure;
  return { observer: name, ...nameOf(pending.cell), attempts, error, at: new Date(wallMs) };
}

/** Each cell once, though its weak notifications may span pages. */
async function* pendingCells(session: Session, observer: Registration): AsyncGenerator<Pending> {
  let lastId: string | undefined;
  for await (const page of pendingPages(session, observer)) {
    yield* page.filter(({ cell }) => cell.id !== lastId);
    lastId = page.at(-1)?.cell.id;
  }
}

export async function observerStatuses(session: Session): Promise<ObserverStatus[]> {
  const statusOf = async (observer: Registration): Promise<ObserverStatus> => {
    const { name, table, column, backfilled } = observer;
    let error: string | undefined;
    const status = { name, table, column, backfilled, backlog: 0, failed: 0, lagMs: 0 };
    const now = session.runtime.wallMs();
    for await (const pending of pendingCells(session, observer)) {
      const isSetAside = setAsideFor(pending) !== undefined;
      error ??= pending.records[0]?.notification.failure?.error;
      status[isSetAside ? "failed" : "backlog"]++;
      if (!isSetAside)
        status.lagMs = Math.max(status.lagMs, ...pending.records.map((each) => now - each.notification.wallMs));
    }
    return error === undefined ? status : { ...status, error };
  };
  return Promise.all((await registrations(session)).map(statusOf));
}

export async function* listFailures(session: Session, name: string | undefined): AsyncGenerator<ObserverFailure> {
  for (const observer of await registrations(session, name)) {
    for await (const pending of pendingCells(session, observer)) {
      const failure = failureOf(observer, pending);
      if (failure) yield failure;
    }
  }
}

/** Gives the number of notifications that were put back. */
export async function retryFailures(session: Session, name: string | undefined): Promise<number> {
  let count = 0;
  for (const observer of await registrations(session, name)) {
    for await (const page of pendingPages(session, observer)) {
      const records = page
        .flatMap((pending) => pending.records)
        .filter((each) => each.notification.failure?.retryAfterMs === null);
      await Promise.all(records.map((record) => markFailure(session, record, undefined)));
      count += records.length;
    }
    session.client.wake([observer.id]);
  }
  return count;
}
