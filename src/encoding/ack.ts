import type { CellName, Timestamp } from "../protocol/head.js";
import { ByteReader } from "./byte-reader.js";
import { ByteWriter } from "./byte-writer.js";
import { type Cell, cellAt } from "./cell.js";
import { ackTable } from "./keys.js";

/** The write that an observer last processed for a cell. It is written in the handler's transaction, so two runs conflict. */
export interface Ack {
  readonly commitTs: Timestamp;
  /** None for a delete. */
  readonly value: Uint8Array | undefined;
  /** The run served weak notifications, none of them from before this. It tells an export what its snapshot was owed. */
  readonly weakTs?: Timestamp | undefined;
}

/** Stands for the timestamp of a write in the ack's own transaction, which that cannot know. */
export const ownCommitTs = 0;
/** No commit has this timestamp, so any write to the cell counts as a change since the ack. */
export const noCommitTs = 1;
/** No counter gets this far. In place of the commitTs, it says that a `weakTs` comes first. */
const weakMark = Number.MAX_SAFE_INTEGER;

export function ackCell(observerId: string, { row, column }: CellName): Cell {
  return cellAt(ackTable(observerId), row, column);
}

export function encodeAck({ commitTs, value, weakTs }: Ack): Uint8Array {
  const writer = new ByteWriter();
  if (weakTs !== undefined) for (const each of [weakMark, weakTs]) writer.uint(each);
  writer.uint(commitTs);
  if (value) writer.raw(value);
  return writer.finish();
}

/** `writtenTs` is the commitTs of the ack itself. */
export function decodeAck(bytes: Uint8Array, writtenTs: Timestamp = 0): Ack {
  const reader = new ByteReader(bytes);
  const first = reader.uint();
  const [weakTs, commitTs] = first === weakMark ? [reader.uint(), reader.uint()] : [undefined, first];
  return { commitTs: commitTs || writtenTs, value: reader.done ? undefined : reader.raw(), weakTs };
}
