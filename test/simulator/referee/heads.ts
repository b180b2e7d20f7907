import { cellNamed } from "../../../src/encoding/cell.js";
import { observerOfAckTable } from "../../../src/encoding/keys.js";
import { hasPlacements } from "../../../src/io/placed.js";
import { lastCommitTs } from "../../../src/protocol/bury.js";
import { emptyHead, type Head, holdsValue, type Lock, lockOf, type Write } from "../../../src/protocol/head.js";
import type { Origin } from "../trip.js";
import type { Book, Page } from "./book.js";
import { commitPoint } from "./commits.js";
import { checkRemovable } from "./notices.js";
import { checkKept, checkReminded } from "./retention.js";

/** Judges the swap of a head by the head before it. */
export function headSwapped(book: Book, page: Page, after: Head, origin: Origin): void {
  const before = page.head;
  const { lock } = before;
  const write = lastCommitTs(after) > lastCommitTs(before) ? after.writes[0] : undefined;
  page.head = after;
  if (after.fence < before.fence) book.foul(page, "had its fence lowered");
  if (before.oldest !== 0 && after.oldest !== before.oldest) book.foul(page, "forgot its first write");
  if (after.recovered < (write?.recovered ? write.commitTs : before.recovered))
    book.foul(page, "lacks the mark of a recovery");

  if (before.fence > 0 && !page.hasOldLock && stateOf(before) === stateOf(after))
    book.foul(page, "was swapped for itself, which only makes others miss");

  if (write) written(book, page, lock, write, origin);
  else if (lock && !lockOf(after, lock.startTs)) unlocked(book, page, lock, after.fence > before.fence, origin);
  if (after.fence > before.fence && book.named(after.fence).fate === "open") book.named(after.fence).fate = "aborted";
  if (after.lock) {
    const own = lockOf(before, after.lock.startTs);
    if (own) relocked(book, page, own, after.lock);
    else if (lock || after.lock.startTs <= before.fence) book.foul(page, "was locked over a lock or a fence");
    if (own?.sequence !== after.lock.sequence) locked(book, page, after.lock, origin);
  }
  if (write || after.writes.length !== before.writes.length) checkKept(book, page);
  checkReminded(book, page);
}

/** A head goes only if it is dead, and below a line that has been published. */
export function headRemoved(book: Book, page: Page): void {
  const { head, grave, cell } = page;
  const { pruneBelow, buryBelow } = book.control;
  const line = Math.max(pruneBelow, buryBelow);
  page.head = emptyHead;
  if (head.lock || (holdsValue(head) && observerOfAckTable(cell.table) === undefined))
    book.foul(page, "was removed while it was alive");
  if (lastCommitTs(head) > line || head.fence >= line) book.foul(page, "was removed above the line");
  if (head.fence >= pruneBelow && head.fence > grave.fence) book.foul(page, "lost its fence");
  if (lastCommitTs(grave) < lastCommitTs(head) || grave.fence < head.fence) checkUnshielded(book, page, head);
  checkKept(book, page);
  checkRemovable(book, page, observerOfAckTable(cell.table));
}

/** What a transaction has left of its outcome stays while damage holds it up. */
function checkUnshielded(book: Book, page: Page, { writes, fence }: Head): void {
  if (book.control.unresolved?.some((name) => name === fence || writes.some(({ startTs }) => startTs === name)))
    book.foul(page, "was removed while its transaction was unresolved");
}

function stateOf({ lock, writes, fence }: Head): string {
  return String([fence, writes.length, writes[0]?.commitTs, lock?.startTs, lock?.sequence, lock?.wallMs, lock?.pushed]);
}

function locked(book: Book, page: Page, lock: Lock, { link, wallMs, isCalm }: Origin): void {
  const transaction = book.named(lock.startTs);
  page.lockedUnder = book.control;
  page.lockedAt = book.world.now();
  if (book.takers[lock.startTs] !== link || book.commitTimes.has(lock.startTs))
    book.foul(page, `was locked under ${lock.startTs}, which is not its client's to use`);
  if (isCalm && wallMs - lock.wallMs > lock.ttlMs / 2) book.foul(page, "was given a lock that was about to expire");
  if (transaction.fate !== "open") return;
  if (!lock.primary) Object.assign(transaction, { primary: page, isAsync: lock.secondaries !== undefined });
  transaction.changes.set(page, lock.change);
  transaction.floorTs = book.counter.last;
  transaction.lockedAt = page.lockedAt;
  transaction.control = book.control;
}

function relocked(book: Book, page: Page, before: Lock, after: Lock): void {
  if (after.seals > before.seals)
    Object.assign(book.named(after.startTs), { floorTs: book.counter.last, isSealed: true });
  else if (before.pushed && !after.pushed) book.foul(page, "lost its push without a seal");
  if (after.sequence < before.sequence) book.foul(page, "went back to an earlier lock");
  if (after.pushed && after.secondaries) book.foul(page, "was pushed, though its commit is async");
}

function unlocked(book: Book, page: Page, lock: Lock, isFenced: boolean, { link }: Origin): void {
  const transaction = book.named(lock.startTs);
  if (lock.secondaries && transaction.fate === "open" && link !== book.takers[lock.startTs]) {
    const missing = lock.secondaries
      .map((name) => book.placed(cellNamed(name)))
      .filter((each) => !transaction.changes.has(each));
    const isOpen = ({ head, grave }: Page) => Math.max(head.fence, grave.fence, book.control.pruneBelow) < lock.startTs;
    if (missing.length > 0 && missing.every(isOpen) && !hasPlacements(book.control))
      book.foul(page, "was rolled back while its owner could still place all its locks");
  }
  if (transaction.fate === "open") transaction.fate = "aborted";
  if (page.versions.some((version) => version.transaction === transaction && !version.hasLanded))
    book.foul(page, `lost the write of ${lock.startTs}, which has committed`);
  if (isFenced && lock.primary) book.foul(page, "was fenced, though it was only a secondary");
}

/** With no lock, it is a commit in one phase, whose commit point has been judged already. */
function written(book: Book, page: Page, lock: Lock | undefined, write: Write, origin: Origin): void {
  const transaction = book.named(write.startTs);
  if (lock && lock.startTs !== write.startTs) book.foul(page, "was written under another's lock");
  if (lock && !lock.primary) {
    if (lock.pushed) book.foul(page, "was committed though it was pushed");
    if (lock.secondaries && transaction.changes.size <= lock.secondaries.length)
      book.foul(page, "was committed before all its locks were in place");
    if (lock.secondaries) checkUnchanged(book, write.startTs);
    commitPoint(book, transaction, write, origin);
  }
  const version = page.versions.find((each) => each.transaction === transaction);
  if (!version || version.hasLanded) book.foul(page, `got a write of ${write.startTs} that it was not owed`);
  else if (version.commitTs !== write.commitTs || version.recovered !== write.recovered)
    book.foul(page, `disagrees with its primary on how ${write.startTs} committed`);
  else version.hasLanded = true;
}

/** The name of an async commit is its snapshot too. */
function checkUnchanged(book: Book, name: number): void {
  for (const page of book.named(name).changes.keys()) {
    if (page.versions.some(({ commitTs, change }) => commitTs > name && change.kind !== "lock"))
      book.foul(page, `was overwritten by ${name}, which had not seen it`);
  }
}
