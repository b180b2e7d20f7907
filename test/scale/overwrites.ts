import { type Database, open } from "percolator-kv";
import { cells } from "./cells.js";
import { cpuMs, demand, median, whole } from "./figures.js";

const overwrites = 100_000;
const reads = 2000;

/** Collection is off, so that the whole history is there. */
export async function checkOverwrites(folder: string) {
  await using db = await open(folder, { retentionMs: Infinity });
  await db.transaction((tx) => tx.set(cells, "cold", "text", "newest"));
  for (let left = overwrites; left >= 0; left--) {
    await db.transaction((tx) => tx.set(cells, "hot", "text", left > 0 ? String(left) : "newest"));
  }

  const rounds = { cold: [] as Cost[], hot: [] as Cost[] };
  for (let round = 0; round < 9; round++) {
    for (const row of ["cold", "hot"] as const) rounds[row].push(await costOfReading(db, row));
  }
  const typical = (what: keyof Cost) => [rounds.cold, rounds.hot].map((costs) => median(costs.map((c) => c[what])));
  const [[coldOperations, hotOperations], [coldUs, hotUs]] = [typical("operations"), typical("cpuUs")];
  const compare = (cold: number, hot: number) =>
    `${whole(cold)} after one write, ${whole(hot)} after ${whole(overwrites)}`;
  demand(hotOperations === coldOperations, `store operations a read: ${compare(coldOperations, hotOperations)}`);
  demand(hotUs <= 1.5 * coldUs, `µs of CPU a read: ${compare(coldUs, hotUs)}`);
}

type Cost = Awaited<ReturnType<typeof costOfReading>>;

async function costOfReading(db: Database, row: string) {
  await using snapshot = await db.snapshot();
  const started = { operations: db.stats().storeOperations, cpuMs: cpuMs() };
  for (let count = 0; count < reads; count++) {
    const value = await snapshot.get(cells, row, "text");
    if (value !== "newest") throw new Error(`Read ${value} from ${row}.`);
  }
  const operations = Math.round((db.stats().storeOperations - started.operations) / reads);
  return { operations, cpuUs: (1000 * (cpuMs() - started.cpuMs)) / reads };
}
