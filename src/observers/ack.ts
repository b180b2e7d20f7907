import { ByteReader, ByteWriter } from "../encoding/bytes.js";
import { type Cell, cellAt } from "../encoding/cell.js";
import { ackTable } from "../encoding/keys.js";
import type { CellName, Timestamp } from "../protocol/head.js";

/**
 * The put that an observer last processed for a cell. It is written in the handler's transaction, so two runs
 * conflict. Processing a delete deletes it, so it is collected like any other cell.
 */
export interface Ack {
  /** A restore, which writes the ack in the same transaction as the put, stores 0 for the timestamp it cannot know. */
  readonly commitTs: Timestamp;
  readonly value: Uint8Array;
}

export function ackCell(observerId: string, { row, column }: CellName): Cell {
  return cellAt(ackTable(observerId), row, column);
}

export function encodeAck({ commitTs, value }: Ack): Uint8Array {
  const writer = new ByteWriter(value.length + 8);
  writer.uint(commitTs);
  writer.raw(value);
  return writer.finish();
}

/** `writtenTs` is the commitTs of the ack itself. */
export function decodeAck(bytes: Uint8Array, writtenTs: Timestamp = 0): Ack {
  const reader = new ByteReader(bytes);
  return { commitTs: reader.uint() || writtenTs, value: reader.raw() };
}

/** Whether the observer has processed the cell as it is now. */
export function isProcessed(ack: Ack | undefined, now: Ack | undefined): boolean {
  return ack?.commitTs === now?.commitTs;
}
