import { type Cell, describeCell } from "../encoding/cell.js";
import { decodeHistory, encodeHistory } from "../encoding/head-record.js";
import { historyKey, scanHistory } from "../encoding/keys.js";
import { corrupt } from "../encoding/record.js";
import { type Timestamp, type Write, writeAt } from "../protocol/head.js";
import type { Segment } from "../protocol/spill.js";
import type { Put } from "../store/contract.js";
import { checkSafePoint } from "./control.js";
import { buriedSince } from "./graves.js";
import type { StoredHead } from "./heads.js";
import type { Session } from "./session.js";

export function segmentPut(cell: Cell, { until, writes }: Segment, essential = true): Put {
  const key = historyKey(cell, until, writes.at(-1)?.commitTs ?? 0);
  return { kind: "put", row: key.row, column: key.column, value: encodeHistory(writes, key), essential };
}

/** The writes of each segment that reaches above `ts`, oldest segment first. Segments may overlap. */
export async function* segmentsAbove(
  session: Session,
  cell: Cell,
  ts: Timestamp,
  limit: number = session.tuning.pageRecords,
): AsyncGenerator<Write[]> {
  session.telemetry.count("historyReads");
  for await (const records of session.pages(scanHistory(cell, ts, limit))) {
    for (const record of records) yield decodeHistory(record, cell);
  }
}

/** The put or delete that a snapshot sees, given that the head says it is in history. */
export async function historyAt(session: Session, cell: Cell, ts: Timestamp): Promise<Write> {
  const checkNotCollected = (): unknown => checkSafePoint(session, ts, () => `read ${describeCell(cell)}`);
  // It is in the first segment, unless that is a stray one or the right one was collected.
  for await (const writes of segmentsAbove(session, cell, ts, 2)) {
    const write = writeAt(writes, ts);
    if (write) return write;
    await checkNotCollected();
  }
  await checkNotCollected();
  throw corrupt(`The history of ${describeCell(cell)} at timestamp ${ts} is missing`);
}

/** The write that a transaction had made to the cell when `stored` was read, unless it has been collected. Its commitTs is above `afterTs`. */
export async function findWrite(
  session: Session,
  stored: StoredHead,
  startTs: Timestamp,
  afterTs: Timestamp = startTs,
): Promise<Write | undefined> {
  const isSought = (write: Write): boolean => write.startTs === startTs;
  const write = stored.head.writes.find(isSought);
  if (write) return write;
  const grave = await buriedSince(session, stored, afterTs);
  const buried = grave.writes.find(isSought);
  if (buried || Math.max(stored.head.spilled, grave.spilled) <= afterTs) return buried;
  for await (const writes of segmentsAbove(session, stored.cell, afterTs)) {
    if (writes.some(isSought)) return writes.find(isSought);
  }
  return undefined;
}
