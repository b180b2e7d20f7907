// A transaction that scans cells with steady deadlines would lose to every sweep, and so never commit.
import { reservationsOf } from "../contention/reservations.js";
import { parseReminderKey, scanReminders } from "../encoding/keys.js";
import { defaultTimeoutMs, type Session } from "../io/session.js";
import type { Page } from "../store/contract.js";

/** One reservation may follow another for ever. */
const maxPutOffMs = defaultTimeoutMs;

/** For a sweep that nobody waits for: the reminders, but for the rows that a transaction has reserved. */
export async function unreserved(
  session: Session,
  reminders: Page["records"],
  nowMs: number,
): Promise<Page["records"]> {
  if (reminders.length === 0) return reminders;
  const isReserved = await reservationsOf(session.client).standing(session);
  const { end } = scanReminders(Math.max(0, nowMs - maxPutOffMs), 1);
  const reserved = reminders.filter((reminder) => reminder.row >= end.row && isReserved(parseReminderKey(reminder)));
  const rows = new Set(reserved.map(({ row }) => row));
  return reminders.filter(({ row }) => !rows.has(row));
}
