import { hasCode, WriteRefused } from "../base/errors.js";
import { atMost } from "../base/runtime.js";
import { parseReminderKey, scanReminders } from "../encoding/keys.js";
import { homeStore, storeOfTable } from "../encoding/placement.js";
import { currentControl } from "../io/control.js";
import { deadlineClockBoundMs, deadlineClockMs } from "../io/deadline-clock.js";
import { reminderAt } from "../io/deadlines.js";
import { knowsPlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { deadlineOf, newestDeadline, type Timestamp, type Write, writeAt } from "../protocol/head.js";
import type { Key, Page } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { expire } from "./expire.js";
import { unreserved } from "./put-off.js";

/** With a notification for each, they still commit in one phase. */
const cellsAtOnce = 400;

/** A live transaction's lock on a cell that is overdue, or will be if that transaction commits. */
export interface Hold {
  /** Of that transaction or, if its lock is on an index's record of the row, of the cell's writer. */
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

/** Serves every reminder that is due, a page at a time. Only if it `isAwaited` does it take reserved cells too. */
export async function sweep(session: Session, isAwaited: boolean): Promise<Swept> {
  if (await isNoneDue(session)) return { nowMs: -Infinity, holds: [] };
  const nowMs = await deadlineClockMs(session);
  const holds = new Map<Timestamp, Hold>();
  const silent = new Set<string>();
  for (let looks = looksNeeded(session); looks > 0; looks--) {
    holds.clear();
    for (let scan = scanReminders(nowMs, Math.min(cellsAtOnce, session.tuning.pageRecords)); ; ) {
      const page = await session.call(scan);
      const reminders = wholeRows(page);
      const due = isAwaited ? reminders : await unreserved(session, reminders, nowMs);
      for (const hold of await serveByStore(session, due, nowMs, silent)) {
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

/** A placed store that takes longer for a page is left for the next sweep. */
const placedStoreMs = 1000;
/** Stands for the cells of such a store, or of one that refuses writes, which readers must then judge as they do a locked one. */
const unswept: Hold = { startTs: 0, deadlineMs: -Infinity };

/** The stores that fail or are late join the `silent`, so that they hold up no other. */
async function serveByStore(
  session: Session,
  reminders: Page["records"],
  nowMs: number,
  silent: Set<string>,
): Promise<Hold[]> {
  const { client, runtime } = session;
  const placements = client.router?.placements ?? [];
  const storeOf = (reminder: Key): string => storeOfTable(placements, parseReminderKey(reminder).table);
  const serveStore = async (store: string): Promise<Hold[]> => {
    const own = reminders.filter((reminder) => storeOf(reminder) === store);
    if (silent.has(store)) return [unswept];
    let holds: Hold[] | undefined;
    const serving = serveSound(session, own, nowMs).then(
      (found) => (holds = found),
      (error) => {
        if (store === homeStore && !(error instanceof WriteRefused)) throw error;
        if (!client.closing) client.report(error);
      },
    );
    await (store === homeStore ? serving : atMost(runtime, placedStoreMs, serving));
    if (!holds) silent.add(store);
    return holds ?? [unswept];
  };
  return (await Promise.all([...new Set(reminders.map(storeOf))].map(serveStore))).flat();
}

async function serve(session: Session, reminders: Page["records"], nowMs: number): Promise<Hold[]> {
  const cells = new Map(reminders.map(parseReminderKey).map((cell) => [cell.id, cell]));
  const holds: Hold[] = [];
  const moving: Promise<unknown>[] = [];
  for (const { cell, head } of await expire(session, [...cells.values()], nowMs)) {
    const deadlineMs = Math.min(newestDeadline(head), head.lock ? deadlineOf(head.lock.change) : Infinity);
    if (deadlineMs <= nowMs) {
      holds.push({ startTs: (head.lock ?? (writeAt(head.writes, Infinity) as Write)).startTs, deadlineMs });
      cells.delete(cell.id);
    } else if (deadlineMs < Infinity) moving.push(session.call({ ...reminderAt(cell, deadlineMs), essential: true }));
  }
  // First, so that a renewed cell is never without one.
  await Promise.all(moving);
  // A table that was placed after this client opened only looks empty. Its reminders are for other clients.
  const control = await currentControl(session);
  for (const [id, cell] of cells) if (!knowsPlace(session, control, cell)) cells.delete(id);
  const served = reminders.filter((reminder) => cells.has(parseReminderKey(reminder).id));
  await Promise.all(served.map((reminder) => session.remove(reminder)));
  return holds;
}
