import { type Database, memoryStore, type OpenOptions, open, type Store, table } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { onTestFinished } from "vitest";

export const t = table("t");

/** Small enough for a few cells to have history, long values and several pages. */
const tuning = { pageRecords: 4, inlineBytes: 32, chunkBytes: 64, headWrites: 2 };

export async function client(store: Store = memoryStore(), options: OpenOptions = {}): Promise<Database> {
  const db = await open(store, { tuning, retentionMs: Infinity, ...options });
  onTestFinished(() => db.close());
  return db;
}

/** A client that dies with these columns of row "r" locked. */
export async function dieHolding(store: Store, columns: Record<string, unknown>, lockTtlMs: number): Promise<void> {
  const dying = faultyStore(store);
  const tx = await (await client(dying, { lockTtlMs })).begin();
  tx.setRow(t, "r", columns);
  await tx.flush();
  dying.crash();
}

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const list = [];
  for await (const item of items) list.push(item);
  return list;
}

export async function records(store: Store, prefix = "") {
  const range = { start: { row: prefix, column: "" }, end: { row: `${prefix}\uffff`, column: "" } };
  const [page] = await store.run("percolator", [
    { kind: "scan", ...range, reverse: false, limit: 1024, keysOnly: false },
  ]);
  return page.records;
}
