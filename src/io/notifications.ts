import { notificationKey } from "../encoding/keys.js";
import { encodeJson } from "../encoding/record.js";
import type { CellName, Timestamp } from "../protocol/head.js";
import { type Control, watches } from "./control.js";
import type { Session } from "./session.js";

export interface Notification {
  readonly wallMs: number;
  /** A weak notification has no lock on its cell to wait for, so it names its transaction's primary, if it has one. */
  readonly weak?: { readonly startTs: Timestamp; readonly primary: CellName | undefined };
  readonly failure?: Failure;
}

export interface Failure {
  readonly attempts: number;
  readonly error: string;
  readonly wallMs: number;
  /** `null` once the notification is set aside. */
  readonly retryAfterMs: number | null;
}

/**
 * Notifies the observers of `cells`, and gives their ids. A writer calls it while it holds all its locks, with a
 * registry read after it placed them: an observer that came later will see those locks when it is backfilled.
 */
export async function notify(
  session: Session,
  observers: Control["observers"],
  cells: readonly CellName[],
  weak?: Notification["weak"],
): Promise<string[]> {
  const { runtime, telemetry } = session.client;
  const notified: string[] = [];
  const puts: Promise<unknown>[] = [];
  let value: Uint8Array | undefined;
  for (const observer of observers) {
    const { id } = observer;
    const watched = cells.filter((cell) => watches(observer, cell));
    if (watched.length > 0) notified.push(id);
    for (const cell of watched) {
      value ??= encodeJson({ wallMs: runtime.wallMs(), weak } satisfies Notification);
      puts.push(session.call({ kind: "put", ...notificationKey(id, cell, weak?.startTs), value }));
      telemetry.count("notifications");
    }
  }
  if (puts.length > 0) await telemetry.time("notify", Promise.all(puts));
  return notified;
}
