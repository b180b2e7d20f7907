import { type Database, memoryStore, type Operation, open, type Store } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { cells } from "./cells.js";
import { recordsIn } from "./contents.js";
import { cpuMs, demand, median, whole } from "./figures.js";

const overwrites = 100_000;
const reads = 2000;

/** One cell's overwrites cannot share a sync, so they are made in memory, and the records are then copied. */
async function writeHistory(target: Store) {
  const source = memoryStore();
  await using db = await open(source, { retentionMs: Infinity });
  await db.transaction((tx) => tx.set(cells, "cold", "text", "newest"));
  for (let left = overwrites; left >= 0; left--) {
    await db.transaction((tx) => tx.set(cells, "hot", "text", left > 0 ? String(left) : "newest"));
  }
  const batch: Operation[] = [{ kind: "increment", amount: (await db.snapshot()).ts }];
  for await (const { row, column, value } of recordsIn(source, ["heads", "history"])) {
    if (batch.push({ kind: "put", row, column, value }) === 1000) await target.run("percolator", batch.splice(0));
  }
  await target.run("percolator", batch);
}

export async function checkOverwrites(folder: string) {
  const store = embeddedStore(folder);
  const db = await open(store, { retentionMs: Infinity });
  await writeHistory(store);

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
  await db.close();
  await store.close();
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
