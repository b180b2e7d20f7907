import { corrupt, encodeRecord, recordReader } from "../encoding/bytes.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { dataKey } from "../encoding/keys.js";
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
  const { chunkBytes } = session.client.tuning;
  const chunks = Math.ceil(value.length / chunkBytes);
  const puts = Array.from({ length: chunks }, (_, chunk) => {
    const part = encodeRecord(value.subarray(chunk * chunkBytes, (chunk + 1) * chunkBytes));
    return session.call({ kind: "put", ...dataKey(cell, startTs, sequence, chunk), value: part });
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
  const gets = Array.from({ length: put.chunks }, (_, chunk) =>
    session.call({ kind: "get", ...dataKey(cell, startTs, put.sequence, chunk) }),
  );
  const what = (): string => `value of ${describeCell(cell)}`;
  const records = (await Promise.all(gets)).filter((record) => record !== undefined);
  const value = Buffer.concat(records.map((record) => recordReader(record.value, what).raw()));
  if (value.length === put.bytes) return value;
  await session.checkSafePoint(readerTs, () => `read ${describeCell(cell)}`);
  throw corrupt(`Part of the ${what()} is missing`);
}
