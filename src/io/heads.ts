import { Deferred, forward, type Listener } from "../base/listener.js";
import { type Cell, cellOfKey, describeCell } from "../encoding/cell.js";
import { decodeHead, encodeHead } from "../encoding/head-record.js";
import { emptyHead, type Head, newestTs, type Timestamp } from "../protocol/head.js";
import type { Get, Key, Revision, Scan, ScanRow, StoredRecord } from "../store/contract.js";
import type { Session } from "./session.js";
import type { Wait } from "./wait.js";

/** A head as it was in the store. An absent one is empty and has no revision. */
export class StoredHead {
  /** The `until` of the segment that its lock's owner has already saved from it. */
  saved: Timestamp | undefined;

  constructor(
    readonly cell: Cell,
    readonly head: Head,
    readonly revision: Revision | undefined,
  ) {}
}

export function getHead(cell: Cell): Get {
  return { kind: "get", row: cell.headRow, column: cell.column };
}

export function readHead(session: Session, cell: Cell): Promise<StoredHead> {
  const read = new HeadRead(session, cell);
  session.persist((listener) => session.send(getHead(cell), listener), read);
  return read.result.promise;
}

class HeadRead implements Listener<StoredRecord | undefined> {
  readonly result = new Deferred<StoredHead>();

  constructor(
    private readonly session: Session,
    private readonly cell: Cell,
  ) {}

  resolve(record: StoredRecord | undefined): void {
    forward(this.result, acceptHead(this.session, this.cell, record));
  }

  reject(error: unknown): void {
    this.result.reject(error);
  }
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
  for (const { cell, head } of heads) {
    if (newestTs(head) > session.client.oracle.highest) await checkIssued(session, newestTs(head), cell);
  }
  return { heads, edge: more ? heads.at(-1)?.cell.key : undefined };
}

/**
 * One try to replace a head. `undefined` means that it may or may not have been applied, or may yet be:
 * the caller reads the head again and knows its own write.
 */
export function swapHead(session: Session, from: StoredHead, head: Head, wait: Wait): Promise<StoredHead | undefined> {
  const result = new Deferred<StoredHead | undefined>();
  new HeadSwap(from, head, wait, result).send(session);
  return result.promise;
}

/** `swapHead` for a listener. */
export class HeadSwap implements Listener<Revision | undefined> {
  constructor(
    private readonly from: StoredHead,
    private readonly head: Head,
    private readonly wait: Wait,
    private readonly listener: Listener<StoredHead | undefined>,
  ) {}

  send(session: Session): void {
    const { cell, revision } = this.from;
    const value = encodeHead(this.head, cell);
    session.send({ kind: "swap", row: cell.headRow, column: cell.column, expected: revision, value }, this);
  }

  resolve(revision: Revision | undefined): void {
    if (revision === undefined) this.lost();
    this.listener.resolve(revision === undefined ? undefined : new StoredHead(this.from.cell, this.head, revision));
  }

  reject(error: unknown): void {
    forward(this.listener, this.wait.afterFailure(error) as Promise<undefined>);
  }

  private lost(): void {
    this.wait.lostRace(() => `${describeCell(this.from.cell)}, which others keep changing`);
  }
}

function storedHead(cell: Cell, record: StoredRecord | undefined): StoredHead {
  return new StoredHead(cell, record ? decodeHead(record.value, cell) : emptyHead, record?.revision);
}

/** A timestamp above a fresh one shows that the counter went back before this client came. */
async function checkIssued(session: Session, ts: Timestamp, cell: Cell): Promise<void> {
  const { oracle } = session.client;
  const now = await session.timestamp();
  if (ts >= now) throw oracle.stop(`The counter is at ${now}, but ${describeCell(cell)} holds timestamp ${ts}`);
}
