/** The program that `inSmallHeap` starts. Each job gives the number of things that it found to be right. */
import { type Database, open, type Reads } from "percolator-kv";
import { cells, kilobyteAt, rowAt, watcher } from "./cells.js";
import { cpuMs } from "./figures.js";
import { indexJobs } from "./index-jobs.js";

export interface Cost {
  count: number;
  wallMs: number;
  cpuMs: number;
  heapBytes: number;
  bufferBytes: number;
}

const step = 2000;

async function absentAmong(reader: Reads, from: number) {
  const gets = Array.from({ length: step }, (_, index) => reader.get(cells, rowAt(from + index), "text"));
  return (await Promise.all(gets)).filter((value) => value === undefined).length;
}

export const jobs = {
  ...indexJobs,

  write: (db: Database, count: number) =>
    db.transaction(
      async (tx) => {
        for (let index = 0; index < count; index++) {
          tx.set(cells, rowAt(index), "text", kilobyteAt(index));
          if ((index + 1) % step > 0) continue;
          await tx.flush();
          process.send?.(index + 1);
        }
        return count;
      },
      { maxAttempts: 1 },
    ),

  scan: (db: Database) =>
    db.transaction(async (tx) => {
      let right = 0;
      for await (const { row, value } of tx.scan(cells)) if (value === kilobyteAt(Number(row))) right++;
      return right;
    }),

  async get(db: Database, count: number) {
    await using snapshot = await db.snapshot();
    return await db.transaction(async (tx) => {
      let absent = 0;
      for (let from = 0; from < count; from += step) {
        absent += Math.min(await absentAmong(tx, from), await absentAmong(snapshot, from));
        tx.set(cells, `progress ${from}`, "text", "");
        await tx.flush();
      }
      return absent;
    });
  },

  async drain(db: Database) {
    await db.startWorker([watcher], { concurrency: 512 });
    await db.settled({ timeoutMs: 3_600_000 });
    return db.stats().observerRuns;
  },
};

const [job, folder, size] = process.argv.slice(2);
const peak = { heapBytes: 0, bufferBytes: 0 };
setInterval(() => {
  const { heapUsed, arrayBuffers } = process.memoryUsage();
  peak.heapBytes = Math.max(peak.heapBytes, heapUsed);
  peak.bufferBytes = Math.max(peak.bufferBytes, arrayBuffers);
}, 50).unref();

const db = await open(folder);
const started = { wallMs: performance.now(), cpuMs: cpuMs() };
const count = await jobs[job](db, Number(size));
await db.close();
const cost: Cost = { count, wallMs: performance.now() - started.wallMs, cpuMs: cpuMs() - started.cpuMs, ...peak };
process.send?.(cost);
