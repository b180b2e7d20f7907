import { type Ack, ackCell, decodeAck, encodeAck, ownCommitTs } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { type Registration, watches } from "../encoding/control-record.js";
import { lockOf } from "../protocol/head.js";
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
  const own = attempt.buffer.get(cell) ?? (attempt.buffer.flushes > 0 ? await flushedWrite(attempt, cell) : undefined);
  if (own && isSame(own.value, ack?.value)) acknowledge(cell, ack);
  if (observer.column !== null) return;

  // The columns of a row that is written back whole would wake each other.
  const siblings = attempt.buffer
    .all()
    .filter((write) => write !== own && write.cell.row === cell.row && watches(observer, write.cell));
  const checks = siblings.map(async (write) => {
    const [now, acked] = await Promise.all([
      attempt.view.read(write.cell),
      attempt.view.read(ackCell(observer.id, write.cell)),
    ]);
    const known = acked.value && decodeAck(acked.value, acked.version.commitTs);
    if (known?.commitTs === now.version.commitTs && isSame(write.value, known?.value))
      acknowledge(write.cell, known && { ...known, weakTs: undefined });
  });
  await Promise.all(checks);
}

async function flushedWrite(attempt: Attempt, cell: Cell): Promise<{ value: Uint8Array | undefined } | undefined> {
  const read = await attempt.view.read(cell);
  const lock = lockOf(read.version.head, attempt.locks.name.startTs);
  return lock && lock.change.kind !== "lock" ? read : undefined;
}

function isSame(a: Uint8Array | undefined, b: Uint8Array | undefined): boolean {
  return a && b ? Buffer.compare(a, b) === 0 : a === b;
}
