import { crc32 } from "node:zlib";
import { type Database, everyColumn, observer, table } from "percolator-kv";
import { lists } from "./workload.js";

const totals = table<{ total: { sum: number; repeats: number } }>("totals");

const weight = (value: string | undefined) => (value === undefined ? 0 : crc32(value));

/**
 * Keeps the sum of each row's checksums by differences alone, so that a run which is lost, doubled or half committed
 * leaves it wrong for good. No value is ever written twice, so a run whose value is its previous one is a repeat.
 */
export const keepTotals = observer("keep-totals", lists, everyColumn, async (tx, { row, value, previous }) => {
  const { sum, repeats } = (await tx.get(totals, row, "total")) ?? { sum: 0, repeats: 0 };
  const isRepeat = value !== undefined && value === previous;
  tx.set(totals, row, "total", { sum: sum + weight(value) - weight(previous), repeats: repeats + Number(isRepeat) });
});

/** Compares the totals with sums made directly from the lists. The observer must have settled. */
export function wrongTotals(db: Database): Promise<string[]> {
  return db.transaction(async (tx) => {
    const faults: string[] = [];
    const gaps = new Map<string, number>();
    for await (const { row, value } of tx.scan(totals)) {
      gaps.set(row, value.sum);
      if (value.repeats > 0) faults.push(`the observer committed ${value.repeats} repeated runs for ${row}`);
    }
    for await (const { row, value } of tx.scan(lists)) gaps.set(row, (gaps.get(row) ?? 0) - weight(value));
    for (const [row, gap] of gaps) if (gap !== 0) faults.push(`the observer's total of ${row} is off by ${gap}`);
    return faults;
  });
}
