import { observersOfTable, type Registration, watches } from "../encoding/control-record.js";
import { notificationKey } from "../encoding/keys.js";
import { encodeJson } from "../encoding/record.js";
import type { CellName, Timestamp } from "../protocol/head.js";
import type { Put } from "../store/contract.js";
import { signalChange } from "./changes.js";
import type { Session } from "./session.js";

export interface Notification {
  readonly wallMs: number;
  /** A weak notification has no lock on its cell to wait for, so it names its transaction's primary, if it has one. */
  readonly weak?: { readonly startTs: Timestamp; readonly primary: CellName | undefined };
  readonly failure?: Failure;
}

export interface Failure {
  readonly attempts: number;
  /** None if it has just been put back. */
  readonly error?: string;
  readonly wallMs: number;
  /** `null` once the notification is set aside. */
  readonly retryAfterMs: number | null;
  /** Other cells have shown that this is no outage. */
  readonly isPoison?: true;
  /** It was set aside before, so its failures count even while its observer backs off. Otherwise they might never again. */
  readonly isPutBack?: true;
}

export interface Notice {
  readonly observerId: string;
  readonly put: Put;
}

/** The notifications that these observers are owed for `cells`. */
export function noticesFor(
  session: Session,
  observers: readonly Registration[],
  cells: readonly CellName[],
  weak?: Notification["weak"],
): Notice[] {
  const notices: Notice[] = [];
  // Each stands for a lock or a cell that the store has taken, unless it is weak and has no primary.
  const essential = !weak || weak.primary !== undefined;
  let value: Uint8Array | undefined;
  for (const cell of cells) {
    for (const observer of observersOfTable(observers, cell.table)) {
      if (!watches(observer, cell)) continue;
      value ??= encodeJson({ wallMs: session.runtime.wallMs(), weak } satisfies Notification);
      const put: Put = { kind: "put", ...notificationKey(observer.id, cell, weak?.startTs), value, essential };
      notices.push({ observerId: observer.id, put });
    }
  }
  return notices;
}

/**
 * Notifies the observers of `cells`, and gives their ids. A writer calls it while it holds all its locks, with a
 * catalogue read after it placed them: an observer that came later will see those locks when it is backfilled.
 */
export async function notify(
  session: Session,
  observers: readonly Registration[],
  cells: readonly CellName[],
  weak?: Notification["weak"],
): Promise<Set<string>> {
  const notices = noticesFor(session, observers, cells, weak);
  if (notices.length > 0) {
    await session.telemetry.time("notify", Promise.all(notices.map(({ put }) => session.call(put))));
    signalChange(session.client);
  }
  return countNotices(session, notices);
}

/** For notifications that have been written. Gives the ids of their observers. */
export function countNotices(session: Session, notices: readonly Notice[]): Set<string> {
  for (const _ of notices) session.telemetry.count("notifications");
  return new Set(notices.map(({ observerId }) => observerId));
}
