import { type Ack, ackCell, decodeAck, encodeAck, ownCommitTs } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { type Registration, watches } from "../encoding/control-record.js";
import type { StoredHead } from "../io/heads.js";
import { lockOf, writeAt } from "../protocol/head.js";
import type { Attempt } from "../transaction/attempt.js";

const flushedAtOnce = 16;

/**
 * A handler that writes back a value which it has processed would wake itself for ever. The write stays, since it may
 * mean something to others, and the run acknowledges it at once. `ack` is the run's own, for `cell`.
 */
export async function acknowledgeWriteBacks(
  attempt: Attempt,
  observer: Registration,
  cell: Cell,
  ack: Ack | undefined,
): Promise<void> {
  const acknowledge = (at: Cell, known: Ack | undefined): void =>
    attempt.writeAfterReturn(
      ackCell(observer.id, at),
      encodeAck({ value: undefined, ...known, commitTs: ownCommitTs }),
    );
  const own = attempt.buffer.get(cell) ?? (await flushedWrite(attempt, cell));
  if (own && isSame(own.value, ack?.value)) acknowledge(cell, ack);
  if (observer.column !== null) return;

  // The columns of a row that is written back whole would wake each other.
  const { buffer, session } = attempt;
  const siblings = writtenInRow(attempt, cell.row).filter((sibling) => !sibling.is(cell) && watches(observer, sibling));
  // An ack holds its value, so those of a row that needed flushes may need some too.
  const hasFlushed = buffer.flushes > 0;
  while (siblings.length > 0) {
    const some = siblings.splice(0, hasFlushed ? flushedAtOnce : Infinity);
    for (const found of await Promise.all(some.map((sibling) => writtenBack(attempt, observer, sibling)))) {
      if (found && hasFlushed && buffer.bytes > session.tuning.bufferBytes / 2) await attempt.flush();
      if (found) acknowledge(found.cell, found.known && { ...found.known, weakTs: undefined });
    }
  }
}

/** Gives the cell with its ack, if the run writes the value that the observer has last processed there. */
async function writtenBack(attempt: Attempt, observer: Registration, cell: Cell) {
  const [write, { version }, acked] = await Promise.all([
    attempt.buffer.get(cell) ?? flushedWrite(attempt, cell),
    attempt.view.read(cell, false),
    attempt.view.read(ackCell(observer.id, cell)),
  ]);
  const known = acked.value && decodeAck(acked.value, acked.version.commitTs);
  // A read of a flushed cell gives the handler's own write, and nothing can have followed the newest under its lock.
  const { commitTs } = (isFlushed(attempt, version) ? writeAt(version.head.writes, Infinity) : version) ?? {};
  return write && known?.commitTs === commitTs && isSame(write.value, known?.value) ? { cell, known } : undefined;
}

/** In any table. */
function writtenInRow({ buffer, locks }: Attempt, row: string): Cell[] {
  const cells = new Map<string, Cell>();
  for (const { cell } of buffer.all()) if (cell.row === row) cells.set(cell.id, cell);
  for (const some of locks.changedCells()) for (const cell of some) if (cell.row === row) cells.set(cell.id, cell);
  return [...cells.values()];
}

/** Unless a delete of its row is still to follow. */
async function flushedWrite(attempt: Attempt, cell: Cell): Promise<{ value: Uint8Array | undefined } | undefined> {
  if (attempt.buffer.flushes === 0 || attempt.buffer.rowDeletes?.covering(cell)) return undefined;
  const read = await attempt.view.read(cell);
  return isFlushed(attempt, read.version) ? read : undefined;
}

function isFlushed({ buffer, locks }: Attempt, { head }: StoredHead): boolean {
  const lock = buffer.flushes > 0 ? lockOf(head, locks.name.startTs) : undefined;
  return lock !== undefined && lock.change.kind !== "lock";
}

function isSame(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a && b ? Buffer.compare(a, b) === 0 : a === b;
}
