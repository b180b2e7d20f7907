import { type Cell, cellOfKey, describeCell } from "../encoding/cell.js";
import { decodeHead, encodeHead } from "../encoding/head-record.js";
import { emptyHead, type Head, newestTs, type Timestamp } from "../protocol/head.js";
import type { Get, Key, Revision, Scan, ScanRow, StoredRecord } from "../store/contract.js";
import type { Session } from "./session.js";
import type { Wait } from "./wait.js";

/** A head as it was in the store. An absent one is empty and has no revision. */
export interface StoredHead {
  readonly cell: Cell;
  readonly head: Head;
  readonly revision: Revision | undefined;
}

export function getHead(cell: Cell): Get {
  return { kind: "get", row: cell.key.row, column: cell.column };
}

export function readHead(session: Session, cell: Cell): Promise<StoredHead> {
  return session.call(getHead(cell)).then((record) => acceptHead(session, cell, record));
}

export function acceptHead(
  session: Session,
  cell: Cell,
  record: StoredRecord | undefined,
): StoredHead | Promise<StoredHead> {
  const stored = storedHead(cell, record);
  const ts = newestTs(stored.head);
  return ts <= session.client.oracle.highest ? stored : checkIssued(session, ts, cell).then(() => stored);
}

/** One page. `edge` is its last key if the range goes on. */
export async function readHeads(
  session: Session,
  scan: Scan | ScanRow,
): Promise<{ heads: StoredHead[]; edge: Key | undefined }> {
  const { records, more } = await session.call(scan);
  const heads = records.map((record) => storedHead(cellOfKey(record), record));
  const newest = heads.reduce((a, b) => (newestTs(b.head) > newestTs(a.head) ? b : a), heads[0] as StoredHead);
  if (newest) await checkIssued(session, newestTs(newest.head), newest.cell);
  return { heads, edge: more ? heads.at(-1)?.cell.key : undefined };
}

/**
 * One try to replace a head. `undefined` means that it may or may not have been applied, or may yet be:
 * the caller reads the head again and knows its own write.
 */
export function swapHead(session: Session, from: StoredHead, head: Head, wait: Wait): Promise<StoredHead | undefined> {
  const { cell } = from;
  const value = encodeHead(head, cell);
  return session.once({ kind: "swap", row: cell.key.row, column: cell.column, expected: from.revision, value }).then(
    (revision) => {
      if (revision !== undefined) return { cell, head, revision };
      wait.lostRace(() => `${describeCell(cell)}, which others keep changing`);
      return undefined;
    },
    async (error) => void (await wait.afterFailure(error)),
  );
}

function storedHead(cell: Cell, record: StoredRecord | undefined): StoredHead {
  return { cell, head: record ? decodeHead(record.value, cell) : emptyHead, revision: record?.revision };
}

/** A timestamp above a fresh one shows that the counter went back before this client came. */
async function checkIssued(session: Session, ts: Timestamp, cell: Cell): Promise<void> {
  const { oracle } = session.client;
  if (ts <= oracle.highest) return;
  const now = await session.timestamp();
  if (ts >= now) throw oracle.stop(`The counter is at ${now}, but ${describeCell(cell)} holds timestamp ${ts}`);
}
