import { type Ack, ackCell, decodeAck, encodeAck, ownCommitTs } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { type Registration, watches } from "../encoding/control-record.js";
import type { StoredHead } from "../io/heads.js";
import { lockOf, writeAt } from "../protocol/head.js";
import type { Attempt } from "../transaction/attempt.js";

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
    attempt.write(ackCell(observer.id, at), encodeAck({ value: undefined, ...known, commitTs: ownCommitTs }));
  const own = attempt.buffer.get(cell) ?? (await flushedWrite(attempt, cell));
  if (own && isSame(own.value, ack?.value)) acknowledge(cell, ack);
  if (observer.column !== null) return;

  // The columns of a row that is written back whole would wake each other.
  const checks = writtenInRow(attempt, cell.row)
    .filter((sibling) => !sibling.is(cell) && watches(observer, sibling))
    .map(async (sibling) => {
      const [write, { version }, acked] = await Promise.all([
        attempt.buffer.get(sibling) ?? flushedWrite(attempt, sibling),
        attempt.view.read(sibling),
        attempt.view.read(ackCell(observer.id, sibling)),
      ]);
      const known = acked.value && decodeAck(acked.value, acked.version.commitTs);
      // A read of a flushed cell gives the handler's own write, and nothing can have followed the newest under its lock.
      const { commitTs } = (isFlushed(attempt, version) ? writeAt(version.head.writes, Infinity) : version) ?? {};
      if (write && known?.commitTs === commitTs && isSame(write.value, known?.value))
        acknowledge(sibling, known && { ...known, weakTs: undefined });
    });
  await Promise.all(checks);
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
