import assert from "node:assert/strict";
import { type Database, type Transaction, table } from "../../src/index.js";
import { pagesOf, randomBelow, rowKey, type Workload, type YcsbMix } from "./workload.js";

const records = table<{ field: string }>("records");
const fieldBytes = 100;
const longestScan = 100;
const readShare: Record<YcsbMix, number> = { A: 0.5, B: 0.95, C: 1, E: 0.95 };

/** A, B and C read or update one record. E scans a few or inserts one. Each operation is a transaction. */
export function ycsb(db: Database, rows: number, mix: YcsbMix): Workload {
  const popular = zipfian(rows);
  let count = rows;
  let wrongReads = 0;
  const put = (tx: Transaction, id: number): void =>
    tx.set(records, rowKey(id), "field", `${randomBelow(1e9)}`.padEnd(fieldBytes, "."));
  const read = async (tx: Transaction, id: number): Promise<void> => {
    if ((await tx.get(records, rowKey(id), "field"))?.length !== fieldBytes) wrongReads++;
  };
  const scan = async (tx: Transaction, id: number): Promise<void> => {
    const limit = 1 + randomBelow(longestScan);
    let found = 0;
    for await (const _ of tx.scan(records, { start: rowKey(id), limit })) found++;
    if (found < Math.min(limit, rows - id)) wrongReads++;
  };
  return {
    async load() {
      for (const ids of pagesOf(rows)) await db.transaction((tx) => ids.map((id) => put(tx, id)));
    },
    operate() {
      const isRead = Math.random() < readShare[mix];
      const id = mix === "E" && !isRead ? count++ : popular();
      return db.transaction((tx) => (isRead ? (mix === "E" ? scan : read)(tx, id) : put(tx, id)));
    },
    drain: () => db.client.idle(),
    async check() {
      const snapshot = await db.snapshot();
      let found = 0;
      for await (const _ of snapshot.scan(records)) found++;
      await snapshot.close();
      assert.deepEqual({ found, wrongReads }, { found: count, wrongReads: 0 });
    },
    close: () => db.close(),
  };
}

/** Draws with YCSB's skew of 0.99. A large prime scatters the popular rows over the table. */
function zipfian(rows: number): () => number {
  let total = 0;
  const cumulative = Float64Array.from({ length: rows }, (_, rank) => (total += (rank + 1) ** -0.99));
  return () => {
    const drawn = Math.random() * total;
    let [low, high] = [0, rows - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((cumulative[middle] as number) < drawn) low = middle + 1;
      else high = middle;
    }
    return (low * 15_485_863) % rows;
  };
}
