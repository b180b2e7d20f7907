// A backfill finds a new version's work in the cells. A weak notification leaves no trace there, so it is passed on.
import { type Registration, watches } from "../encoding/control-record.js";
import { backfillKey, observerOfKey, observerPrefix, parseNotificationKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Key } from "../store/contract.js";
import { signalChange } from "./changes.js";
import type { Notification } from "./notifications.js";
import type { Session } from "./session.js";

/** For a record of an observer that is gone, before it is removed. Copies it to whichever of `observers` inherits it, if any. */
export async function passOn(
  session: Session,
  observers: readonly Registration[],
  { row, column }: Key,
): Promise<void> {
  const id = observerOfKey({ row, column });
  const heir = observers.find(({ predecessors }) => predecessors?.includes(id));
  if (!heir || row === backfillKey(id).row) return;
  const name = parseNotificationKey({ row, column });
  if (!name.isWeak || !watches(heir, { ...name, table: heir.table })) return;
  const record = await session.call({ kind: "get", row, column });
  if (!record) return;
  // What the old code failed at gets a fresh try.
  const notification = decodeHint<Notification>(record.value);
  const value = notification ? encodeJson({ ...notification, failure: undefined }) : record.value;
  const heirsRow = observerPrefix(heir.id) + row.slice(observerPrefix(id).length);
  await session.call({ kind: "put", row: heirsRow, column, value, essential: true });
  signalChange(session.client);
}
