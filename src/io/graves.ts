// Whoever needs a grave reads the head, then the line, then the grave, then history: the reverse of the order in which
// they are written. A grave goes only below the safe point, so that is checked last.
import { type Cell, cellOfKey } from "../encoding/cell.js";
import { decodeHead } from "../encoding/head-record.js";
import { graveKey, scanGraves, scanRows } from "../encoding/keys.js";
import { reachesBackTo, refuses } from "../protocol/bury.js";
import { emptyHead, type Head, type Timestamp } from "../protocol/head.js";
import type { Scan, ScanRow } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { currentControl } from "./control.js";
import { type HeadPage, headPages, StoredHead } from "./heads.js";
import type { Session } from "./session.js";

export async function readGrave(session: Session, cell: Cell): Promise<StoredHead> {
  const record = await session.call({ kind: "get", ...graveKey(cell) });
  return new StoredHead(cell, record ? decodeHead(record.value, cell) : emptyHead, record?.revision);
}

/** One page of the graves in a range of heads. Its edge is a head's key. */
export async function readGraves(session: Session, scan: Scan | ScanRow): Promise<HeadPage> {
  const { records, more } = await session.call(scanGraves(scan));
  const heads = records.map((record) => {
    const cell = cellOfKey(record);
    return new StoredHead(cell, decodeHead(record.value, cell), record.revision);
  });
  return { heads, edge: more ? heads.at(-1)?.cell.key : undefined };
}

/** The heads whose keys start with `prefix`, and then their graves, if those may hold a write above `ts`. */
export async function* headsAndGravesSince(
  session: Session,
  prefix: string,
  ts: Timestamp,
): AsyncGenerator<StoredHead[]> {
  yield* headPages(session, prefix);
  if (ts >= (await currentControl(session)).buryBelow) return;
  for (let scan: Scan | undefined = scanRows(prefix, session.tuning.pageRecords); scan; ) {
    const { heads, edge } = await readGraves(session, scan);
    yield heads;
    scan = edge && scanAfter(scan, edge);
  }
}

/** The cell's grave, if that may hold something that the head lacks: a write above `ts`, or a fence at or above it. Otherwise an empty head. */
export async function buriedSince(session: Session, { cell, head }: StoredHead, ts: Timestamp): Promise<Head> {
  if (reachesBackTo(head, ts) || ts >= (await currentControl(session)).buryBelow) return emptyHead;
  return (await readGrave(session, cell)).head;
}

/** One of the cells whose buried head would have refused the transaction's lock. */
export async function refusingGrave(
  session: Session,
  cells: readonly Cell[],
  startTs: Timestamp,
  snapshotTs: Timestamp,
): Promise<Cell | undefined> {
  const graves = await Promise.all(cells.map((cell) => readGrave(session, cell)));
  return graves.find(({ head }) => refuses(head, startTs, snapshotTs))?.cell;
}
