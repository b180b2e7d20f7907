import { type Cell, cellAt } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { parseNotificationKey, type Share, scanCellNotifications, scanNotifications } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Failure, Notification } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import type { Key, Page, Revision } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";

export interface StoredNotification extends Key {
  readonly revision: Revision;
  readonly notification: Notification;
}

/** The notifications of one cell that lay in one page: at most one ordinary, and any number of weak ones. */
export interface Pending {
  readonly cell: Cell;
  readonly records: StoredNotification[];
  /** The next page may hold more of them. */
  endsPage: boolean;
}

export async function* pendingPages(
  session: Session,
  observer: Registration,
  limit: number = session.tuning.pageRecords,
  share?: Share,
): AsyncGenerator<Pending[]> {
  for await (const records of session.pages(scanNotifications(observer.id, limit, share)))
    yield byCell(observer, records);
}

/** The cell's notifications after those of `pending`, a page at a time. They are all weak. */
export async function* laterNotifications(
  session: Session,
  observer: Registration,
  { cell, records }: Pending,
): AsyncGenerator<StoredNotification[]> {
  const all = scanCellNotifications(observer.id, cell, session.tuning.pageRecords);
  for await (const page of session.pages(scanAfter(all, records.at(-1) as Key))) {
    yield byCell(observer, page).flatMap((pending) => pending.records);
  }
}

function byCell({ table }: Registration, records: Page["records"]): Pending[] {
  const groups: Pending[] = [];
  for (const { row, column, revision, value } of records) {
    const name = parseNotificationKey({ row, column });
    const cell = cellAt(table, name.row, name.column);
    if (groups.at(-1)?.cell.id !== cell.id) groups.push({ cell, records: [], endsPage: false });
    groups
      .at(-1)
      ?.records.push({ row, column, revision, notification: decodeHint(value) ?? damagedNotification(name.isWeak) });
  }
  const last = groups.at(-1);
  if (last) last.endsPage = true;
  return groups;
}

/** The key says all that an ordinary notification needs. A weak one can only force a run at once. */
function damagedNotification(isWeak: boolean): Notification {
  return isWeak ? { wallMs: 0, weak: { startTs: 0, primary: undefined } } : { wallMs: 0 };
}

/** The failure of a cell whose notifications have all been set aside. */
export function setAsideFor({ records }: Pending): Failure | undefined {
  const isSetAside = records.every(({ notification }) => notification.failure?.retryAfterMs === null);
  return isSetAside ? records[0]?.notification.failure : undefined;
}

export function hasFailed({ records }: Pending): boolean {
  return records.some(({ notification }) => notification.failure);
}

/** How long until one of the cell's notifications should be tried. Infinity if they are all set aside. */
export function dueInMs({ records }: Pending, wallMs: number): number {
  const waits = records.map(({ notification: { failure } }) =>
    failure ? (failure.retryAfterMs ?? Infinity) - Math.abs(wallMs - failure.wallMs) : 0,
  );
  return Math.min(...waits);
}

/** Records a failure, unless a newer change has replaced the notification and so earned a fresh try. */
export function markFailure(
  session: Session,
  record: StoredNotification,
  failure: Failure | undefined,
): Promise<unknown> {
  const { row, column, revision, notification } = record;
  return session.call({
    kind: "swap",
    row,
    column,
    expected: revision,
    value: encodeJson({ ...notification, failure }),
  });
}
