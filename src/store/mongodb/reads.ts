import type { Document } from "mongodb";
import type { Answers, Get, Page, Scan, ScanRow } from "../contract.js";
import { keyRange } from "../key-range.js";
import { type Collection, commandOptions, hint } from "./collection.js";
import { hashOf, idOf, keyOf, type RecordDocument } from "./layout.js";
import { maxPageBytes } from "./remote/batch.js";

/**
 * At the level `linearizable`, a primary reads its newest data, then writes a no-op and answers once a majority has it.
 * A deposed primary cannot, and what was read is by then past rollback. That holds for each document of the reply.
 * MongoDB promises it for queries of one document only because several make no snapshot, which we do not need.
 */
function find({ db, name, readLevel }: Collection, query: Document) {
  const command = { find: name, ...query, hint, readConcern: { level: readLevel } };
  return db.runCursorCommand(command, commandOptions);
}

export async function get(collection: Collection, namespace: string, gets: Get[]): Promise<Answers["get"][]> {
  const ids = gets.map((key) => idOf(namespace, key));
  // The hashes only route the query. One place to spare in the reply lets the server close the cursor at once.
  const filter = { _id: { $in: ids }, h: { $in: gets.map(({ row }) => hashOf(row)) } };
  const found: RecordDocument[] = await find(collection, { filter, batchSize: ids.length + 1 }).toArray();
  const records = new Map(found.map(({ _id, r, v }) => [_id, { revision: r, value: v }]));
  return ids.map((id) => records.get(id));
}

export async function scan(collection: Collection, namespace: string, scan: Scan | ScanRow): Promise<Page> {
  const { start, end } = keyRange(scan);
  const cursor: AsyncIterable<RecordDocument> = find(collection, {
    filter: {
      _id: { $gte: idOf(namespace, start), $lt: idOf(namespace, end) },
      ...(scan.kind === "scanRow" && { h: hashOf(scan.row) }),
    },
    sort: { _id: scan.reverse ? -1 : 1 },
    projection: scan.keysOnly ? { r: 1 } : {},
    limit: scan.limit + 1,
    batchSize: scan.limit + 2,
  });
  const records: Page["records"] = [];
  let bytes = 0;
  for await (const { _id, r, v = new Uint8Array() } of cursor) {
    if (records.length === scan.limit || bytes > maxPageBytes) return { records, more: true };
    records.push({ ...keyOf(namespace, _id), revision: r, value: v });
    bytes += v.length;
  }
  return { records, more: false };
}
