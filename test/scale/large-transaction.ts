import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { cells, rowAt } from "./cells.js";
import { sizeOf } from "./contents.js";
import { demand, demandLinear, median, whole } from "./figures.js";
import { describeCost, inSmallHeap } from "./small-heap.js";

const count = 300_000;
const lockTtlMs = 3000;

export async function checkLargeTransaction(folder: string) {
  const small = await inSmallHeap("write", join(folder, "small"), count / 4).ended;

  await using db = await open(folder);
  let flushed = 0;
  let isWriting = true;
  const writing = inSmallHeap("write", folder, count, (done) => {
    flushed = done;
  }).ended.finally(() => {
    isWriting = false;
  });
  const readsMs: number[] = [];
  let torn = 0;
  const keepReading = async () => {
    for (; isWriting; await sleep(50)) {
      if (flushed === 0) continue;
      const rows = [0, flushed >> 1, flushed - 1].map(rowAt);
      const startedMs = performance.now();
      const values = await db.transaction((tx) => Promise.all(rows.map((row) => tx.get(cells, row, "text"))));
      readsMs.push(performance.now() - startedMs);
      if (new Set(values.map((value) => typeof value)).size > 1) torn++;
    }
  };
  const [large] = await Promise.all([writing, keepReading()]);
  const scanned = await inSmallHeap("scan", folder, count).ended;

  demand(scanned.count === count, `${whole(scanned.count)} cells of 1 KB in one transaction: ${describeCost(large)}`);
  demandLinear("cell", small, large);
  const slowestMs = Math.max(...readsMs);
  const latency = `median ${median(readsMs).toFixed(1)} ms, slowest ${whole(slowestMs)} ms`;
  demand(slowestMs < lockTtlMs / 2, `${whole(readsMs.length)} reads of its locked cells meanwhile: ${latency}`);
  demand(torn === 0, `${torn} of them saw a part of it`);
}

export async function checkKilledTransaction(folder: string) {
  const writer = inSmallHeap("write", folder, count, (done) => done === count / 2 && writer.kill());
  await writer.ended.catch((error) => (error.message.includes("SIGKILL") ? undefined : Promise.reject(error)));

  const store = embeddedStore(folder);
  const db = await open(store);
  const left = await sizeOf(store);
  demand(left.records >= count / 2, `a SIGKILL halfway left ${whole(left.records)} locks`);
  const visible = await db.transaction((tx) => tx.get(cells, rowAt(count / 4), "text"));
  demand(visible === undefined, `a cell that it had flushed is ${visible === undefined ? "absent" : "visible"}`);

  // By then the dead client no longer holds back the collector.
  await sleep(3 * lockTtlMs + 500);
  await db.gc({ keepMs: 0 });
  const { records } = await sizeOf(store);
  demand(records === 0, `${whole(records)} records after one collection`);
  await db.close();
  await store.close();
}

export async function checkManyReads(folder: string) {
  const reads = 2_000_000;
  const cost = await inSmallHeap("get", folder, reads).ended;
  demand(cost.count === reads, `${whole(reads)} gets in one transaction, and in one snapshot: ${describeCost(cost)}`);
}
