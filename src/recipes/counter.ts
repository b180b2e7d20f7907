import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import type { Database, Reads, Transaction, Worker, WorkerOptions } from "../index.js";
import { observer, PercolatorError, table } from "../index.js";

/** Whole-number counters, one for each key, that any number of transactions can add to at once. */
export interface Counter {
  /** Adds when `tx` commits. It reads nothing and conflicts with nobody. */
  add(tx: Transaction, key: string, amount?: number | bigint): void;
  /** The exact value in this snapshot. It scans the key's additions, until they are folded and collected. */
  get(reads: Reads, key: string): Promise<bigint>;
  /** The value as of the last fold, in one read. */
  getFolded(reads: Reads, key: string): Promise<bigint>;
  /** Starts folding additions into totals. Any number of processes may do so. */
  startWorker(db: Database, options?: WorkerOptions): Promise<Worker>;
}

/** Bounds the memory of a fold. */
const cellsPerFlush = 5000;

/** Defines counters, stored in the tables `name` and `name.additions`. */
export function counter(name: string): Counter {
  const totals = table<{ total: bigint }>(name);
  const additions = table<Record<string, bigint>>(`${name}.additions`);
  const getFolded = async (reads: Reads, key: string): Promise<bigint> => (await reads.get(totals, key, "total")) ?? 0n;

  const fold = observer(`${name}.fold`, totals, "total", async (tx, { row, value = 0n }) => {
    let total = value;
    let folded = 0;
    for await (const addition of tx.scanRow(additions, row)) {
      total += addition.value;
      tx.delete(additions, row, addition.column);
      if (++folded % cellsPerFlush === 0) await tx.flush();
    }
    // This write runs the observer once more, and that run must be the last.
    if (total !== value) tx.set(totals, row, "total", total);
  });

  return {
    add(tx, key, amount = 1) {
      if (typeof amount !== "bigint" && !Number.isSafeInteger(amount)) {
        throw new PercolatorError("INVALID_ARGUMENT", `Counter "${name}" adds whole numbers, not ${inspect(amount)}.`);
      }
      tx.set(additions, key, randomUUID(), BigInt(amount));
      tx.notify(totals, key, "total");
    },
    async get(reads, key) {
      let total = await getFolded(reads, key);
      for await (const { value } of reads.scanRow(additions, key)) total += value;
      return total;
    },
    getFolded,
    async startWorker(db, options) {
      // A serializable fold would conflict with every addition.
      const worker = await db.startWorker([fold], { ...options, isolation: "snapshot" });
      try {
        // Additions made before the first worker ever started notified nobody.
        const wakeAll = async (tx: Transaction): Promise<void> => {
          for await (const { row } of tx.scan(additions)) tx.notify(totals, row, "total");
        };
        await db.transaction(wakeAll, { isolation: "snapshot" });
        return worker;
      } catch (error) {
        await worker.close();
        throw error;
      }
    },
  };
}
