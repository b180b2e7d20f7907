import { isDeepStrictEqual } from "node:util";
import { type Ack, ackCell, decodeAck, noCommitTs } from "../../../src/encoding/ack.js";
import { type Cell, cellAt } from "../../../src/encoding/cell.js";
import {
  type Control,
  isRegistered,
  type Registration,
  registrationOf,
  watches,
} from "../../../src/encoding/control-record.js";
import {
  ackTable,
  backfillKey,
  notificationKey,
  observerOfKey,
  parseNotificationKey,
} from "../../../src/encoding/keys.js";
import { decodeJson } from "../../../src/encoding/record.js";
import type { Notification } from "../../../src/io/notifications.js";
import { holdsValue, isPut } from "../../../src/protocol/head.js";
import type { Key, Put, Swap } from "../../../src/store/contract.js";
import { keyId } from "../../../src/store/key-range.js";
import type { Book, Notice, Page } from "./book.js";

/** A notification stays as it is until a run has served it. */
export function noticeChanged(book: Book, key: Key, write: Put | Swap | undefined): void {
  const observer = registrationOf(book.control, observerOfKey(key));
  if (!observer || key.row === backfillKey(observer.id).row) return;
  const { row, column } = parseNotificationKey(key);
  const cell = cellAt(observer.table, row, column);
  const known = book.notices.get(keyId(key));
  if (!write) {
    book.notices.delete(keyId(key));
    if (known) checkServed(book, known);
    return;
  }
  const { failure, ...body } = decodeJson<Notification>(write.value, "notification");
  if (failure || write.kind === "swap") {
    if (!isDeepStrictEqual(body, known?.body))
      book.foul(book.placed(cell), "had its notification replaced by a failure");
    return;
  }
  const notice = { observerId: observer.id, cell, body, at: book.world.now() };
  book.notices.set(keyId(key), notice);
  if (!book.noticed.has(keyId(key))) book.noticed.set(keyId(key), notice.at);
  if (!body.weak) return;
  book.weakNotices.push(notice);
  if (book.named(body.weak.startTs).isAsync) book.foul(book.placed(cell), "was notified weakly by an async commit");
}

/** What the observer has acknowledged of a cell, newest first. */
export function acksOf(book: Book, observerId: string, cell: Cell): (Ack & { writtenTs: number })[] {
  return book
    .placed(ackCell(observerId, cell))
    .versions.flatMap(({ value, commitTs }) => (value ? { ...decodeAck(value, commitTs), writtenTs: commitTs } : []));
}

/** The timestamp from which on a weak notification is owed. */
export function owedFrom(book: Book, { startTs, primary }: NonNullable<Notification["weak"]>) {
  const { fate } = book.named(startTs);
  if (!primary) return startTs;
  return typeof fate === "object" ? fate.commitTs : fate;
}

function checkServed(book: Book, notice: Notice): void {
  const { observerId, cell, body, at } = notice;
  const page = book.placed(cell);
  const acks = acksOf(book, observerId, cell);
  notice.removedAt = book.world.now();
  if (body.weak) {
    const ts = owedFrom(book, body.weak);
    if (ts === "aborted") return;
    const serves = ({ weakTs = Infinity, writtenTs }: (typeof acks)[number]) =>
      ts !== "open" && writtenTs > ts && weakTs <= Math.max(ts, book.control.pruneBelow);
    if (!acks.some(serves)) book.foul(page, "lost a weak notification that no run had served");
    return;
  }
  const { lock } = page.head;
  if (lock && lock.change.kind !== "lock" && page.lockedAt < at) book.foul(page, "lost the notification of its lock");
  const newest = page.versions.find(({ change }) => change.kind !== "lock");
  if (!newest || newest.transaction.lockedAt > at || !isPut(newest.change)) return;
  if (!acks.some(({ commitTs }) => commitTs >= newest.commitTs)) book.foul(page, "lost the notification of its value");
}

/** Each run is for a later write than the one before, unless it was asked for weakly. */
export function checkNewAck(book: Book, page: Page, observerId: string): void {
  const [newest, ...older] = acksOf(book, observerId, page.cell);
  if (!page.versions[0].value) {
    if (newest) book.foul(page, "was deleted by a run");
  } else if (
    newest.weakTs === undefined &&
    older.some((ack) => ack.commitTs >= Math.max(newest.commitTs, noCommitTs + 1))
  )
    book.foul(page, `stands for a second run for ${newest.commitTs}`);
}

/** A delete stays until its observers have seen it, and their acks stay as long as it does. */
export function checkRemovable(book: Book, page: Page, observerId: string | undefined): void {
  const { cell, versions } = page;
  const observer = observerId && registrationOf(book.control, observerId);
  if (observer) {
    const observed = book.placed(cellAt(observer.table, cell.row, cell.column)).head;
    const [ack] = acksOf(book, observer.id, cell);
    if (!holdsValue(observed) && observed.writes.some(({ commitTs }) => commitTs === ack?.commitTs))
      book.foul(page, "was removed before the delete that it stands for");
  }
  const fate = versions.find(({ change }) => change.kind !== "lock")?.transaction.fate;
  for (const { id, name } of book.control.observers.filter((each) => watches(each, cell))) {
    const noticedAt = book.notices.get(keyId(notificationKey(id, cell)))?.at ?? Infinity;
    if (typeof fate === "object" && noticedAt < fate.at) book.foul(page, `was removed before ${name} saw it`);
  }
}

/** Once its removal has returned, no run that may have missed that can still commit. */
export function checkNoStrayRun(book: Book, observerId: string): void {
  for (const page of book.pages.values()) {
    const { cell, head, lockedUnder } = page;
    if (head.lock && cell.table === ackTable(observerId) && isRegistered(lockedUnder as Control, observerId))
      book.foul(page, "was still locked when its observer's removal returned");
  }
}

/** It has been told of every value and lock that its writer could not have told it of. */
export function checkBackfill(book: Book, observer: Registration): void {
  for (const page of [...book.pages.values()]) {
    const { cell, head, lockedUnder, versions } = page;
    if (!watches(observer, cell) || page !== book.placed(cell)) continue;
    const under = head.lock ? lockedUnder : holdsValue(head) && versions[0].transaction.control;
    if (under && !isRegistered(under, observer.id) && !book.noticed.has(keyId(notificationKey(observer.id, cell))))
      book.foul(page, `was left out of the backfill of ${observer.name}`);
  }
}
