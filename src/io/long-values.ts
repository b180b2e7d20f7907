import { type Cell, describeCell } from "../encoding/cell.js";
import { dataKey } from "../encoding/keys.js";
import { corrupt, encodeRecord, recordReader, seedOf } from "../encoding/record.js";
import type { Change, Timestamp } from "../protocol/head.js";
import type { Session } from "./session.js";

type LongPut = Change & { kind: "put-long" };

/** Writes the data records. Only then may a lock name them. */
export async function saveLongValue(
  session: Session,
  cell: Cell,
  startTs: Timestamp,
  sequence: number,
  value: Uint8Array,
): Promise<LongPut> {
  const chunks = Math.ceil(value.length / session.client.tuning.chunkBytes);
  // Of equal length, so that whichever fails first is known to its store as part of a long value.
  const chunkBytes = Math.ceil(value.length / chunks);
  const puts = Array.from({ length: chunks }, (_, chunk) => {
    const key = dataKey(cell, startTs, sequence, chunk);
    const part = encodeRecord(value.subarray(chunk * chunkBytes, (chunk + 1) * chunkBytes), seedOf(key));
    return session.call({ kind: "put", ...key, value: part });
  });
  await Promise.all(puts);
  return { kind: "put-long", sequence, bytes: value.length, chunks };
}

/** A missing part is an error, never absence. It was either collected from under `readerTs` or lost. */
export async function loadLongValue(
  session: Session,
  cell: Cell,
  startTs: Timestamp,
  put: LongPut,
  readerTs: Timestamp,
): Promise<Uint8Array> {
  const what = (): string => `value of ${describeCell(cell)}`;
  const parts = Array.from({ length: put.chunks }, async (_, chunk) => {
    const key = dataKey(cell, startTs, put.sequence, chunk);
    const record = await session.call({ kind: "get", ...key, expectedBytes: put.bytes / put.chunks });
    return record ? recordReader(record.value, what, seedOf(key)).raw() : new Uint8Array();
  });
  const value = Buffer.concat(await Promise.all(parts));
  if (value.length === put.bytes) return value;
  await session.checkSafePoint(readerTs, () => `read ${describeCell(cell)}`);
  throw corrupt(`Part of the ${what()} is missing`);
}
