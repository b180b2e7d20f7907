// One client process. It works until its parent disconnects, and dies of any error that faults do not explain.
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "percolator-kv";
import { drawPlan, type Plan } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { expectedCode } from "../checker/recorder.js";
import { keepTotals } from "./totals.js";
import { commitMixes, hotMix, meritsOf, mix, recorderFor, type Tally } from "./workload.js";

export interface Orders {
  url: string;
  namespace: string;
  folder: string;
  seed: number;
  lockTtlMs: number;
  /** Unique in the run. */
  number: number;
}

const loops = 5;
/** The first loop starts this many at once on the hot cell. */
const burst = 5;
const { url, namespace, folder, seed, lockTtlMs, number }: Orders = JSON.parse(process.env.CHAOS_ORDERS as string);

async function untilDone<T>(work: () => Promise<T>): Promise<T> {
  while (process.connected) {
    try {
      return await work();
    } catch (error) {
      expectedCode(error);
      await sleep(100);
    }
  }
  process.exit(0);
}

// Every other client has small pages, heads and chunks, so that 80 cells reach the paths of a large table.
const tuning = number % 2 ? { pageRecords: 16, headWrites: 2, chunkBytes: 1024, groupCells: 2 } : {};
const db = await untilDone(() => open(url, { namespace, lockTtlMs, retentionMs: 4 * lockTtlMs, tuning }));
await untilDone(() => db.startWorker([keepTotals], { concurrency: 2 }));
const recorder = recorderFor(db, folder, `client-${number}`);
const tally: Partial<Tally> = {};

async function runOne(name: string, plan: Plan) {
  const attempt = await recorder.run(name, plan);
  for (const merit of meritsOf(plan, attempt)) tally[merit] = (tally[merit] ?? 0) + 1;
  if (attempt) await recorder.settle(attempt);
}

async function work(loop: number) {
  const random = new Random(seed, (number + 1) * loops + loop);
  const isHot = loop === 0;
  const ownMix = { ...(isHot ? hotMix : mix), ...commitMixes[number % commitMixes.length] };
  // An impatient transaction gives up within an outage, which is how a commit comes to be unknown.
  const draw = () => ({
    ...drawPlan(random, ownMix),
    timeoutMs: (random.chance(isHot ? 0.2 : 0.7) ? 1.5 : 25) * lockTtlMs,
  });
  for (let count = 0; process.connected; ) {
    await Promise.all(Array.from({ length: isHot ? burst : 1 }, () => runOne(`c${number}-${loop}-${count++}`, draw())));
    await sleep(random.integer(0, isHot ? 100 : 10));
  }
}

const reports = setInterval(() => {
  const { asyncCommits, onePhaseCommits, groupCommits, groupedTransactions, observerRuns, collections } = db.stats();
  const modes = {
    async: asyncCommits,
    "one-phase": onePhaseCommits,
    "joined a group": groupedTransactions - groupCommits,
  };
  // The callback takes the error of a report that crosses the disconnect.
  process.send?.({ ...tally, ...modes, "observer runs": observerRuns, collections }, () => {});
}, 50);
await Promise.all(Array.from({ length: loops }, (_, loop) => work(loop)));
clearInterval(reports);
await db.close();
