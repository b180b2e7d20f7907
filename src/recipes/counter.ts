import { randomUUID } from "node:crypto";
import { inspect } from "node:util";
import type { Database, Handler, Reads, Transaction, Worker } from "../index.js";
import { observer, PercolatorError, table } from "../index.js";
import type { RecipeWorkerOptions } from "./worker-options.js";

/** Whole-number counters, one for each key, that any number of transactions can add to at once. */
export interface Counter {
  /** Adds when `tx` commits. It reads nothing and conflicts with nobody. */
  add(tx: Transaction, key: string, amount?: number | bigint): void;
  /** The exact value in this snapshot. It scans the key's additions, until they are folded and collected. */
  get(reads: Reads, key: string): Promise<bigint>;
  /** The value as of the last fold, in one read. */
  getFolded(reads: Reads, key: string): Promise<bigint>;
  /** Starts folding additions into totals. Any number of processes may do so. */
  startWorker(db: Database, options?: RecipeWorkerOptions): Promise<Worker>;
}

/** Bounds the memory of a fold. */
const cellsPerFlush = 5000;
/** Bounds the memory of a start. */
const additionsPerWake = 500;

/** Defines counters, stored in the tables `name` and `name.additions`. */
export function counter(name: string): Counter {
  const totals = table<{ total: bigint }>(name);
  const additions = table<Record<string, bigint>>(`${name}.additions`);
  const getFolded = async (reads: Reads, key: string): Promise<bigint> => (await reads.get(totals, key, "total")) ?? 0n;

  const fold: Handler<{ row: string; value: bigint | undefined }> = async (tx, { row, value = 0n }) => {
    let total = value;
    let folded = 0;
    for await (const addition of tx.scanRow(additions, row)) {
      total += addition.value;
      tx.delete(additions, row, addition.column);
      if (++folded % cellsPerFlush === 0) await tx.flush();
    }
    // This write runs the observer once more, and that run must be the last.
    if (total !== value) tx.set(totals, row, "total", total);
  };

  /** Notifies some of the keys that have additions, and gives where to go on. */
  const wakeSome = async (tx: Transaction, start: string): Promise<string | undefined> => {
    let next: string | undefined;
    for await (const { row } of tx.scan(additions, { start, limit: additionsPerWake })) {
      tx.notify(totals, row, "total");
      next = `${row}\0`;
    }
    return next;
  };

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
    async startWorker(db, { version, ...options } = {}) {
      // Two folds conflict on the total, so snapshot isolation is enough. A serializable one would lose to every addition.
      const folding = observer(`${name}.fold`, totals, "total", fold, { version, isolation: "snapshot" });
      const worker = await db.startWorker([folding], options);
      try {
        // Additions made before the first worker ever started notified nobody.
        for (let start: string | undefined = ""; start !== undefined; ) {
          const from: string = start;
          start = await db.transaction((tx) => wakeSome(tx, from), { isolation: "snapshot" });
        }
        return worker;
      } catch (error) {
        await worker.close();
        throw error;
      }
    },
  };
}
