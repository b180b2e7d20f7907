import { type Cell, describeCell } from "../encoding/cell.js";
import { dataKey } from "../encoding/keys.js";
import { corrupt, encodeRecord, recordReader, seedOf } from "../encoding/record.js";
import { type Change, InlinePut, type Timestamp } from "../protocol/head.js";
import type { Get, Put } from "../store/contract.js";
import { carry } from "./bulk.js";
import { checkSafePoint } from "./control.js";
import type { Session } from "./session.js";
import type { Tuning } from "./tuning.js";

type LongPut = Change & { kind: "put-long" };

/** The change that puts a value or, with none, deletes the cell. The records of a long value are added to `data`. */
export function changeFor(
  { inlineBytes, chunkBytes }: Tuning,
  {
    cell,
    value,
    deadlineMs,
  }: { readonly cell: Cell; readonly value: Uint8Array | undefined; readonly deadlineMs?: number },
  startTs: Timestamp,
  sequence: number,
  data: Put[],
): Change {
  if (value === undefined) return { kind: "delete" };
  if (value.length <= inlineBytes) return new InlinePut(value, 0, value.length, deadlineMs);
  const chunks = Math.ceil(value.length / chunkBytes);
  // Of equal length, so that whichever fails first is known to its store as part of a long value.
  const partBytes = Math.ceil(value.length / chunks);
  for (let chunk = 0; chunk < chunks; chunk++) {
    const key = dataKey(cell, startTs, sequence, chunk);
    const part = value.subarray(chunk * partBytes, (chunk + 1) * partBytes);
    data.push({ kind: "put", ...key, value: encodeRecord(part, seedOf(key)) });
  }
  return { kind: "put-long", sequence, bytes: value.length, chunks, deadlineMs };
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
  const gets = Array.from({ length: put.chunks }, (_, chunk): Get => {
    return { kind: "get", ...dataKey(cell, startTs, put.sequence, chunk), expectedBytes: put.bytes / put.chunks };
  });
  const parts = (await carry(session, gets)).map((record, chunk) =>
    record ? recordReader(record.value, what, seedOf(gets[chunk] as Get)).raw() : new Uint8Array(),
  );
  const value = Buffer.concat(parts);
  if (value.length === put.bytes) return value;
  await checkSafePoint(session, readerTs, () => `read ${describeCell(cell)}`);
  throw corrupt(`Part of the ${what()} is missing`);
}
