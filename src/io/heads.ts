import { prefixEnd } from "../base/text-order.js";
import { type Cell, cellOfKey, describeCell, space, tableEnd } from "../encoding/cell.js";
import { decodeHead, encodeHead } from "../encoding/head-record.js";
import { scanRows } from "../encoding/keys.js";
import { emptyHead, type Head, newestTs, type Timestamp } from "../protocol/head.js";
import type { Get, Key, Page, Revision, Scan, ScanRow, StoredRecord, Swap } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { currentControl } from "./control.js";
import { requirePlace } from "./placed.js";
import type { Session } from "./session.js";
import type { Wait } from "./wait.js";

/** A head as it was in the store. An absent one is empty and has no revision. */
export class StoredHead {
  /** `saved` is the `until` of the segment that its lock's owner has already saved from it. */
  constructor(
    readonly cell: Cell,
    readonly head: Head,
    readonly revision: Revision | undefined,
    readonly saved?: Timestamp,
  ) {}
}

/** One page of a range. `edge` is its last key if the range goes on. */
export interface HeadPage {
  readonly heads: StoredHead[];
  readonly edge: Key | undefined;
}

class GetHead implements Get {
  readonly kind = "get";

  constructor(
    readonly row: string,
    readonly column: string,
  ) {}
}

/** Replaces a head as it was stored. */
export class SwapHead implements Swap {
  readonly kind = "swap";
  readonly row: string;
  readonly column: string;
  readonly expected: Revision | undefined;

  constructor(
    { cell, revision }: StoredHead,
    readonly value: Uint8Array,
    readonly essential: boolean = false,
  ) {
    this.row = cell.headRow;
    this.column = cell.column;
    this.expected = revision;
  }
}

export function getHead(cell: Cell): Get {
  return new GetHead(cell.headRow, cell.column);
}

export async function readHead(session: Session, cell: Cell): Promise<StoredHead> {
  return acceptHead(session, cell, await session.call(getHead(cell)));
}

export function acceptHead(
  session: Session,
  cell: Cell,
  record: StoredRecord | undefined,
): StoredHead | Promise<StoredHead> {
  const stored = storedHead(cell, record);
  return isFromFuture(session, stored) ? checkIssued(session, stored) : stored;
}

export async function readHeads(session: Session, scan: Scan | ScanRow): Promise<HeadPage> {
  return acceptHeads(session, await session.call(scan));
}

/** The heads whose keys start with `prefix`, as they are stored. `from` is the rest of the first row's name. */
export async function* headPages(session: Session, prefix: string, from = ""): AsyncGenerator<StoredHead[]> {
  const start = { row: prefix + from, column: "" };
  for (let scan: Scan | undefined = { ...scanRows(prefix, session.tuning.pageRecords), start }; scan; ) {
    const { heads, edge } = await readHeads(session, scan);
    if (prefix.includes(tableEnd)) requirePlace(session, await currentControl(session), cellOfKey(start));
    yield heads;
    scan = edge && scanAfter(scan, edge);
  }
}

/** Every table whose name starts with `prefix` and that has a head, at one call for each. */
export async function* tablesWithHeads(
  session: Session,
  prefix: string,
  where: "heads" | "graves" = "heads",
): AsyncGenerator<string> {
  for (let scan = scanRows(space[where] + prefix, 1, true); ; ) {
    const [first] = (await session.call(scan)).records;
    if (!first) return;
    const { table } = cellOfKey(first);
    yield table;
    scan = { ...scan, start: { row: prefixEnd(space[where] + table + tableEnd) as string, column: "" } };
  }
}

export async function acceptHeads(session: Session, { records, more }: Page): Promise<HeadPage> {
  const heads = records.map((record) => storedHead(cellOfKey(record), record));
  for (const stored of heads) if (isFromFuture(session, stored)) await checkIssued(session, stored);
  return { heads, edge: more ? heads.at(-1)?.cell.key : undefined };
}

/**
 * One try to replace a head. `undefined` means that it may or may not have been applied, or may yet be:
 * the caller reads the head again and knows its own write. Only a swap that brings a new value is not `essential`.
 */
export async function swapHead(
  session: Session,
  from: StoredHead,
  head: Head,
  wait: Wait,
  essential = true,
): Promise<StoredHead | undefined> {
  const { cell } = from;
  const value = encodeHead(head, cell, session.client.control.latest.format);
  let revision: Revision | undefined;
  try {
    revision = await session.callOnce(new SwapHead(from, value, essential));
  } catch (failure) {
    await wait.afterFailure(failure);
    return undefined;
  }
  if (revision !== undefined) return new StoredHead(cell, head, revision);
  wait.lostRace(() => `${describeCell(cell)}, which others keep changing`);
  return undefined;
}

/** Readers who have shared a call come one after another, and so decode its record once. An adapter may reuse that object. */
let lastRecord: StoredRecord | undefined;
let lastHead: StoredHead | undefined;

/** Only for a reader with no timestamp, which a counter that went back cannot mislead. Others accept the head. */
export function storedHead(cell: Cell, record: StoredRecord | undefined): StoredHead {
  if (!record) return new StoredHead(cell, emptyHead, undefined);
  if (record === lastRecord && lastHead?.revision === record.revision && lastHead.cell.is(cell)) return lastHead;
  lastHead = new StoredHead(cell, decodeHead(record.value, cell), record.revision);
  lastRecord = record;
  return lastHead;
}

function isFromFuture(session: Session, { head }: StoredHead): boolean {
  return newestTs(head) > session.client.oracle.highest;
}

/** A timestamp above a fresh one shows that the counter went back before this client came. */
async function checkIssued(session: Session, stored: StoredHead): Promise<StoredHead> {
  const { batcher, oracle } = session.client;
  const ts = newestTs(stored.head);
  // An increment is itself above every timestamp that was given out.
  const now = (await session.now()) - (oracle.names ? 0 : 1);
  if (ts <= now) return stored;
  throw batcher.stopAtLoss(`The counter is at ${now}, but ${describeCell(stored.cell)} holds timestamp ${ts}`);
}
