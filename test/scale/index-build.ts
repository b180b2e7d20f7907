import assert from "node:assert/strict";
import { indexJobs } from "./index-jobs.js";
import { describeCost, inSmallHeap } from "./small-heap.js";

/** An index over a million rows, or over `ROWS`, is built, read, verified and dropped in a small heap. */
export async function checkIndexBuild(folder: string) {
  const rows = Number(process.env.ROWS ?? 1_000_000);
  for (const job of Object.keys(indexJobs) as (keyof typeof indexJobs)[]) {
    const cost = await inSmallHeap(job, folder, rows).ended;
    console.log(`  ${job}, ${rows} rows: ${describeCost(cost)}`);
    assert.equal(cost.count, rows);
  }
}
