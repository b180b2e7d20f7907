// A deadline lies in its put. So that overdue cells can be found, each cell whose newest write has one also has a
// reminder, filed at or before that time. Like a notification it is only a hint, and is written between the lock and
// the commit point: whoever finds a reminder and then no lock knows that its transaction has ended.
import type { Cell } from "../encoding/cell.js";
import { reminderKey } from "../encoding/keys.js";
import { encodeRecord } from "../encoding/record.js";
import { type Change, deadlineOf, type Head, newestDeadline } from "../protocol/head.js";
import type { Put } from "../store/contract.js";
import { raiseFormat, updateControl } from "./control.js";
import type { StoredHead } from "./heads.js";
import type { Session } from "./session.js";

const noBody = encodeRecord(new Uint8Array(1));

/** Comes before a client's first deadline, so that others start to look for overdue cells. */
export async function announceDeadlines(session: Session): Promise<void> {
  if (session.client.control.latest.hasDeadlines) return;
  await raiseFormat(session);
  await updateControl(session, ({ hasDeadlines }) => (hasDeadlines ? undefined : { hasDeadlines: true }));
}

export function reminderAt(cell: Cell, deadlineMs: number): Put {
  return { kind: "put", ...reminderKey(cell, deadlineMs), value: noBody };
}

/** What a change to this head needs. A renewal needs none: the cell's reminder is moved on when it falls due. */
export function reminderFor(cell: Cell, head: Head, change: Change): Put | undefined {
  const deadlineMs = deadlineOf(change);
  return deadlineMs < newestDeadline(head) ? reminderAt(cell, deadlineMs) : undefined;
}

/** For heads that a transaction has locked. Gives nothing if there is nothing to wait for. */
export function fileReminders(session: Session, locked: readonly StoredHead[]): Promise<unknown> | undefined {
  const puts = locked.flatMap(({ cell, head }) => (head.lock && reminderFor(cell, head, head.lock.change)) ?? []);
  return puts.length > 0 ? Promise.all(puts.map((put) => session.call(put))) : undefined;
}
