import type { CellName, Timestamp } from "../protocol/head.js";
import { ByteReader } from "./byte-reader.js";
import { ByteWriter } from "./byte-writer.js";
import { type Cell, cellAt } from "./cell.js";
import { ackTable } from "./keys.js";

/** The write that an observer last processed for a cell. It is written in the handler's transaction, so two runs conflict. */
export interface Ack {
  /** A restore, which writes the ack in the same transaction as the put, stores 0 for the timestamp it cannot know. */
  readonly commitTs: Timestamp;
  /** None for a delete. */
  readonly value: Uint8Array | undefined;
}

export function ackCell(observerId: string, { row, column }: CellName): Cell {
  return cellAt(ackTable(observerId), row, column);
}

export function encodeAck({ commitTs, value }: Ack): Uint8Array {
  const writer = new ByteWriter();
  writer.uint(commitTs);
  if (value) writer.raw(value);
  return writer.finish();
}

/** `writtenTs` is the commitTs of the ack itself. */
export function decodeAck(bytes: Uint8Array, writtenTs: Timestamp = 0): Ack {
  const reader = new ByteReader(bytes);
  return { commitTs: reader.uint() || writtenTs, value: reader.done ? undefined : reader.raw() };
}
