import type { Document } from "mongodb";
import { ignore } from "../../base/errors.js";
import { sleep } from "../../base/unfaked.js";
import type { Answers, Get, Page, Scan, ScanRow } from "../contract.js";
import { keyRange } from "../key-range.js";
import { maxPageBytes } from "../remote/batch.js";
import { type Collection, commandOptions, hint } from "./collection.js";
import { counterOf, hashOf, idOf, keyOf, type RecordDocument } from "./layout.js";

/** How often a server syncs its journal when no write asks it to. */
const journalIntervalMs = 100;
/** So many writes are likely to sync a read's shards too. It counts on that until its pauses pass `sharedSyncMs`. */
const manyWrites = 3;
const sharedSyncMs = 16;

export async function get(collection: Collection, namespace: string, gets: Get[]): Promise<Answers["get"][]> {
  const ids = gets.map((key) => idOf(namespace, key));
  const route = { h: { $in: [...new Set(gets.map(({ row }) => hashOf(row)))] } };
  // One place to spare in the reply lets the server close the cursor at once.
  const cursor = find(collection, { filter: { _id: { $in: ids }, ...route }, batchSize: ids.length + 1 });
  const found: RecordDocument[] = await hurried(collection, route, cursor.toArray());
  const records = new Map(found.map(({ _id, r, v }) => [_id, { revision: r, value: v }]));
  return ids.map((id) => records.get(id));
}

export async function count(collection: Collection, namespace: string): Promise<number> {
  const filter = counterOf(namespace);
  const [counter] = await hurried(collection, { h: filter.h }, find(collection, { filter }).toArray());
  return counter?.n ?? 0;
}

export function scan(collection: Collection, namespace: string, scan: Scan | ScanRow): Promise<Page> {
  const { start, end } = keyRange(scan);
  const route = scan.kind === "scanRow" ? { h: hashOf(scan.row) } : {};
  const cursor = find(collection, {
    filter: { _id: { $gte: idOf(namespace, start), $lt: idOf(namespace, end) }, ...route },
    sort: { _id: scan.reverse ? -1 : 1 },
    projection: scan.keysOnly ? { r: 1 } : {},
    limit: scan.limit + 1,
    batchSize: scan.limit + 2,
  });
  return hurried(collection, route, pageOf(cursor, namespace, scan.limit));
}

async function pageOf(cursor: AsyncIterable<RecordDocument>, namespace: string, limit: number): Promise<Page> {
  const records: Page["records"] = [];
  let bytes = 0;
  for await (const { _id, r, v = new Uint8Array() } of cursor) {
    if (records.length === limit || bytes > maxPageBytes) return { records, more: true };
    records.push({ ...keyOf(namespace, _id), revision: r, value: v });
    bytes += v.length;
  }
  return { records, more: false };
}

/**
 * At the level `linearizable`, a primary reads its newest data, then writes a no-op and answers once a majority has it.
 * A deposed primary cannot, and what was read is by then past rollback. That holds for each document of the reply.
 * MongoDB promises it for queries of one document only because several make no snapshot, which we do not need.
 */
function find({ db, name, readLevel }: Collection, query: Document) {
  return db.runCursorCommand({ find: name, ...query, hint, readConcern: { level: readLevel } }, commandOptions);
}

/**
 * The no-op of a linearizable read does not start a journal sync. Where a majority needs the primary's own disk
 * (a set of one, or of three with one down), each read would wait for the journal's timer. So while a read waits,
 * we ask its shards to sync, with a delete that matches nothing. Only speed depends on this.
 */
async function hurried<T>(collection: Collection, route: Document, read: Promise<T>): Promise<T> {
  const { db, name } = collection;
  let waiting = true;
  const sync = {
    delete: name,
    deletes: [{ q: { _id: "", ...route }, limit: 0, hint }],
    writeConcern: { w: 1, j: true },
  };
  const syncWhileWaiting = async (): Promise<void> => {
    for (let delayMs = 1; delayMs < journalIntervalMs; delayMs *= 2) {
      await sleep(delayMs);
      if (!waiting) return;
      if (collection.writing < manyWrites || delayMs > sharedSyncMs) await db.command(sync, commandOptions);
    }
  };
  syncWhileWaiting().catch(ignore);
  try {
    return await read;
  } finally {
    waiting = false;
  }
}
