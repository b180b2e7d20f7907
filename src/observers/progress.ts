import { nameOf } from "../encoding/cell.js";
import { type Registration, versionOf } from "../encoding/control-record.js";
import { signalChange } from "../io/changes.js";
import type { Failure } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import { markFailure, type Pending, pendingPages, setAsideFor } from "./pending.js";
import { registrations } from "./registry.js";
import { workersTroubles } from "./worker-report.js";

export interface ObserverStatus {
  readonly name: string;
  readonly table: string;
  /** `null` for every column. */
  readonly column: string | null;
  readonly version: number;
  /** Whether it has been notified of all the data that was there before it. */
  readonly backfilled: boolean;
  /** Cells that wait to be processed. */
  readonly backlog: number;
  /** Cells that were set aside. */
  readonly failed: number;
  /** The age of the oldest notification in the backlog, or 0. A later change to a cell renews its notification. */
  readonly lagMs: number;
  /** What holds up one of its workers, or else the error of some change that has failed and is not yet processed. */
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

export function failureOf({ name }: Registration, pending: Pending): ObserverFailure | undefined {
  const failure = setAsideFor(pending);
  if (!failure) return undefined;
  const { attempts, error = "", wallMs } = failure;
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
  const [observers, troubles] = await Promise.all([registrations(session), workersTroubles(session)]);
  const statusOf = async (observer: Registration): Promise<ObserverStatus> => {
    const { name, table, column, backfilled } = observer;
    let error = troubles.get(observer.id);
    const status = { name, table, column, version: versionOf(observer), backfilled, backlog: 0, failed: 0, lagMs: 0 };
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
  return Promise.all(observers.map(statusOf));
}

export async function* listFailures(session: Session, name: string | undefined): AsyncGenerator<ObserverFailure> {
  for (const observer of await registrations(session, name === undefined ? name : [name])) {
    for await (const pending of pendingCells(session, observer)) {
      const failure = failureOf(observer, pending);
      if (failure) yield failure;
    }
  }
}

const putBack: Failure = { attempts: 0, wallMs: 0, retryAfterMs: 0, isPutBack: true };

/** Gives the number of notifications that were put back. */
export async function retryFailures(session: Session, name: string | undefined): Promise<number> {
  let count = 0;
  for (const observer of await registrations(session, name === undefined ? name : [name])) {
    for await (const page of pendingPages(session, observer)) {
      const records = page
        .flatMap((pending) => pending.records)
        .filter((each) => each.notification.failure?.retryAfterMs === null);
      await Promise.all(records.map((record) => markFailure(session, record, putBack)));
      count += records.length;
    }
    session.client.wake([observer.id]);
  }
  if (count > 0) signalChange(session.client);
  return count;
}
