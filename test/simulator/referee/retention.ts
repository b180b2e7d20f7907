import { decodeAck } from "../../../src/encoding/ack.js";
import { isRegistered } from "../../../src/encoding/control-record.js";
import { dataKey, observerOfAckTable } from "../../../src/encoding/keys.js";
import { type Change, isPut, lockOf, newestDeadline, type Write, writeAt } from "../../../src/protocol/head.js";
import type { Book, Page, Version } from "./book.js";

/** Whatever a snapshot at or above the line may see, and every commit record above it, can still be found. */
export function checkKept(book: Book, page: Page): void {
  const { pruneBelow } = book.control;
  const { head, grave, segments, versions } = page;
  const floor = writeAt(versions, pruneBelow);
  for (const version of versions) {
    const { commitTs, startTs, change } = version;
    if (commitTs <= pruneBelow && (version !== floor || !isPut(change) || isSpent(book, page, version))) continue;
    storedValue(book, page, startTs, change);
    const holds = (writes: readonly Write[]) => writes.some((write) => write.commitTs === commitTs);
    if (holds(head.writes) || holds(grave.writes) || (!version.hasLanded && lockOf(head, startTs))) continue;
    const isLinked = commitTs <= Math.max(head.spilled, grave.spilled, pruneBelow);
    if (!isLinked || ![...segments.values()].some(holds)) book.foul(page, `lost its write at ${commitTs}`);
  }
  const newest = versions.find(({ hasLanded, change }) => hasLanded && change.kind !== "lock");
  if (head.oldest !== 0 && writeAt(head.writes, Infinity)?.commitTs !== newest?.commitTs)
    book.foul(page, "has a head without its newest write");
}

/** An ack goes with its observer, or with the delete that it stands for. */
function isSpent({ control }: Book, { cell }: Page, { value }: Version): boolean {
  const observerId = observerOfAckTable(cell.table);
  return observerId !== undefined && (!isRegistered(control, observerId) || !decodeAck(value as Uint8Array).value);
}

/** The value of a put, of which no part may be missing. */
export function storedValue(book: Book, page: Page, startTs: number, change: Change): Uint8Array | undefined {
  if (change.kind !== "put-long") return change.kind === "put" ? change.value : undefined;
  const parts: Uint8Array[] = [];
  for (let chunk = 0; chunk < change.chunks; chunk++) {
    const record = page.data.get(dataKey(page.cell, startTs, change.sequence, chunk).column);
    if (record) parts.push(record.subarray(0, -checksumBytes));
    else book.foul(page, `lacks part of the long value of ${startTs}`);
  }
  return Buffer.concat(parts);
}

const checksumBytes = 4;

/** Otherwise nobody would delete the cell. */
export function checkReminded(book: Book, page: Page): void {
  const deadlineMs = page.head.lock ? Infinity : newestDeadline(page.head);
  if (deadlineMs < Infinity && Math.min(...(book.reminders.get(page.cell.id) ?? [])) > deadlineMs)
    book.foul(page, "has a deadline and no reminder");
}
