import { hasCode } from "../base/errors.js";
import { parseReminderKey, scanReminders } from "../encoding/keys.js";
import { deadlineClockBoundMs, deadlineClockMs } from "../io/deadline-clock.js";
import { reminderAt } from "../io/deadlines.js";
import type { Session } from "../io/session.js";
import { deadlineOf, newestDeadline, type Timestamp } from "../protocol/head.js";
import type { Key, Page } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { expire } from "./expire.js";

/** With a notification for each, they still commit in one phase. */
const cellsAtOnce = 400;

/** A live transaction's lock on a cell that is overdue, or will be if that transaction commits. */
export interface Hold {
  readonly startTs: Timestamp;
  readonly deadlineMs: number;
}

/** Stands for the cells that cannot be deleted, because they or their index entries are damaged. */
export const damage: Hold = { startTs: 0, deadlineMs: 0 };

/** Every cell that was overdue at `nowMs` has been deleted, but for the `holds`. */
export interface Swept {
  readonly nowMs: number;
  readonly holds: readonly Hold[];
}

/** Serves every reminder that is due, a page at a time. */
export async function sweep(session: Session): Promise<Swept> {
  if (await isNoneDue(session)) return { nowMs: -Infinity, holds: [] };
  const nowMs = await deadlineClockMs(session);
  const holds = new Map<Timestamp, Hold>();
  for (let looks = looksNeeded(session); looks > 0; looks--) {
    holds.clear();
    for (let scan = scanReminders(nowMs, Math.min(cellsAtOnce, session.tuning.pageRecords)); ; ) {
      const page = await session.call(scan);
      const reminders = wholeRows(page);
      for (const hold of await serveSound(session, reminders, nowMs)) {
        if (hold.deadlineMs < (holds.get(hold.startTs)?.deadlineMs ?? Infinity)) holds.set(hold.startTs, hold);
      }
      if (!page.more) break;
      scan = scanAfter(scan, reminders.at(-1) as Key);
      // A process that has nothing else to do ends here.
      await session.sleep(0);
    }
  }
  return { nowMs, holds: [...holds.values()] };
}

/** Mostly that can be told without reading the store's clock. */
async function isNoneDue(session: Session): Promise<boolean> {
  const boundMs = deadlineClockBoundMs(session.client);
  for (let looks = looksNeeded(session); looks > 0; looks--) {
    if (boundMs === Infinity || (await session.call(scanReminders(boundMs, 1))).records.length > 0) return false;
  }
  return true;
}

/** Where a scan is made of several calls, a reminder that another client is moving on can slip through one. */
function looksNeeded({ client }: Session): number {
  return client.batcher.ordered ? 1 : 2;
}

/** The columns of a row that share a deadline go in one transaction, unless they fill more than a page. */
function wholeRows({ records, more }: Page): Page["records"] {
  const whole = more ? records.filter(({ row }) => row !== records.at(-1)?.row) : records;
  return whole.length > 0 ? whole : records;
}

/** One damaged cell must not keep the others from going, nor snapshots from opening. */
async function serveSound(session: Session, reminders: Page["records"], nowMs: number): Promise<Hold[]> {
  try {
    return await serve(session, reminders, nowMs);
  } catch (error) {
    if (!hasCode(error, "CORRUPT")) throw error;
    if (reminders.length === 1) {
      session.client.report(error);
      return [damage];
    }
    const rest = reminders.slice(reminders.length >> 1);
    const holds = await serveSound(session, reminders.slice(0, -rest.length), nowMs);
    return [...holds, ...(await serveSound(session, rest, nowMs))];
  }
}

async function serve(session: Session, reminders: Page["records"], nowMs: number): Promise<Hold[]> {
  const cells = new Map(reminders.map(parseReminderKey).map((cell) => [cell.id, cell]));
  const holds: Hold[] = [];
  const moving: Promise<unknown>[] = [];
  for (const { cell, head } of await expire(session, [...cells.values()], nowMs)) {
    const deadlineMs = Math.min(newestDeadline(head), head.lock ? deadlineOf(head.lock.change) : Infinity);
    if (head.lock && deadlineMs <= nowMs) {
      holds.push({ startTs: head.lock.startTs, deadlineMs });
      cells.delete(cell.id);
    } else if (deadlineMs < Infinity) moving.push(session.call({ ...reminderAt(cell, deadlineMs), essential: true }));
  }
  // First, so that a renewed cell is never without one.
  await Promise.all(moving);
  const served = reminders.filter((reminder) => cells.has(parseReminderKey(reminder).id));
  await Promise.all(served.map((reminder) => session.remove(reminder)));
  return holds;
}
