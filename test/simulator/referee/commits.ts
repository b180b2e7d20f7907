import { isRegistered, watches } from "../../../src/encoding/control-record.js";
import { covers, indexOfTable, keysCell } from "../../../src/encoding/index-cells.js";
import { notificationKey, observerOfAckTable } from "../../../src/encoding/keys.js";
import { homeStore, type Placement, storeOfTable } from "../../../src/encoding/placement.js";
import type { Commit } from "../../../src/protocol/head.js";
import { keyId } from "../../../src/store/key-range.js";
import { leads } from "../climate.js";
import type { Origin } from "../trip.js";
import type { Book, Page, Transaction } from "./book.js";
import { checkNewAck } from "./notices.js";
import { storedValue } from "./retention.js";
import { expectSign } from "./signs.js";

/**
 * What must hold when a transaction commits, in whichever way. Whoever commits it has read the control record since its
 * last lock, and so must heed at least what that said then.
 */
export function commitPoint(book: Book, transaction: Transaction, commit: Commit, { link }: Origin): void {
  const { name, primary, control, fate, changes } = transaction;
  const { commitTs, recovered } = commit;
  const foul = (what: string) => book.foul(primary, `was committed by ${name} at ${commitTs}, ${what}`);
  if (fate !== "open") {
    foul("after it had had its outcome");
    return;
  }
  transaction.fate = { commitTs, recovered, at: book.world.now() };
  if (commitTs <= transaction.floorTs) foul("which was taken before its last lock or seal");
  if (book.takers[commitTs] !== link || book.commitTimes.has(commitTs)) foul("which is not its client's to use");
  if (link !== book.takers[name] && !recovered) foul("with no mark of its recovery");
  const isHeldUp = recovered && control.unresolved?.includes(name);
  if (name < (recovered ? control.pruneBelow : control.safePoint) && !isHeldUp) foul("below the collector's line");
  if (control.wantsBeacon && control === book.control && book.beaconAt < transaction.lockedAt) foul("with no beacon");
  book.commitTimes.add(commitTs);

  let isObserved = false;
  for (const [page, change] of changes) {
    if (change.kind === "lock" && page !== primary) continue;
    if (commitTs <= (page.versions[0]?.commitTs ?? 0)) book.foul(page, `got ${commitTs} after a later write`);
    const value = storedValue(book, page, name, change);
    page.versions.unshift({ startTs: name, commitTs, recovered, change, transaction, value, hasLanded: false });
    if (change.kind === "lock") continue;
    // The leads stand for clients of format 1, which know of no other.
    if (recovered && page.hasOldLock && !leads.includes(link.name))
      book.foul(page, "was recovered with a lock that format 1 can read");
    checkPlace(book, transaction, page);
    checkIndexes(book, transaction, page, recovered);
    const indexId = indexOfTable(page.cell.table);
    if (value && !recovered && indexId !== undefined && !control.indexes.some(({ id }) => id === indexId))
      book.foul(page, "was written after its index had been dropped");
    if (checkObservers(book, transaction, page)) isObserved = true;
  }
  // The notifications came after the timestamp, unless all was one step.
  if (isObserved && !transaction.step && !transaction.isSealed)
    expectSign(book, link, book.counter.reached(commitTs), "its notifications");
}

export function isPlacedBy(placements: readonly Placement[], { cell, isAtHome }: Page): boolean {
  return isAtHome === (storeOfTable(placements, cell.table) === homeStore);
}

function checkPlace(book: Book, { control }: Transaction, page: Page): void {
  const { placements, announced } = book.control;
  if (!isPlacedBy(placements, page)) book.foul(page, "was committed on its table's former store");
  if (announced && announced.id === control.announced?.id && !isPlacedBy(announced.placements, page))
    book.foul(page, "was committed while its table was being placed");
}

function checkIndexes(book: Book, { control, changes }: Transaction, page: Page, isRecovered: boolean): void {
  for (const index of control.indexes) {
    if (!covers(index, page.cell) || !book.control.indexes.some(({ id }) => id === index.id)) continue;
    if (index.state === "computed" || (isRecovered && index.state === "registered")) continue;
    const keys = keysCell(index, page.cell.row);
    if (![...changes.keys()].some(({ cell }) => cell.is(keys))) book.foul(page, `was committed past ${index.name}`);
  }
}

/** Says whether any watches the cell. */
function checkObservers(book: Book, { control, isAsync, changes }: Transaction, page: Page): boolean {
  const deriver = control.observers.find(({ outputs }) => outputs?.includes(page.cell.table));
  const isRun = () => [...changes.keys()].some(({ cell }) => observerOfAckTable(cell.table) !== undefined);
  if (deriver && !deriver.clearing && !isRun() && !page.versions[0].value)
    book.foul(page, `was cleared after ${deriver.name} had begun`);
  const acked = observerOfAckTable(page.cell.table);
  if (acked !== undefined && (isAsync || !isRegistered(control, acked)))
    book.foul(page, "was acknowledged with no check of its registration");
  if (acked !== undefined) checkNewAck(book, page, acked);
  const owed = control.observers.filter((each) => watches(each, page.cell) && isRegistered(book.control, each.id));
  for (const { id, name } of owed) {
    if (!book.notices.has(keyId(notificationKey(id, page.cell))))
      book.foul(page, `was committed with no notification for ${name}`);
  }
  return owed.length > 0;
}
