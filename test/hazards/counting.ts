import { type Database, observer, type Transaction, table } from "percolator-kv";
import { exportBackup, restoreBackup } from "percolator-kv/admin";
import { accounts, collect } from "../suite/site.js";
import type { Stage } from "./stage.js";

export const sums = table<Record<string, number>>("sums");

export async function add(tx: Transaction, row: string, column: string, amount: number) {
  tx.set(sums, row, column, ((await tx.get(sums, row, column)) ?? 0) + amount);
}

/** Counts its own committed runs for each row, so a run that is lost or doubled shows. */
export const countRuns = observer("count-runs", accounts, "balance", (tx, { row }) => add(tx, row, "runs", 1));

/** Balances, to a copy of each, to their total. Both add differences. */
export const chain = [
  observer("copy", accounts, "balance", (tx, { row, value = 0, previous = 0 }) =>
    add(tx, row, "copy", value - previous),
  ),
  observer("total", sums, "copy", (tx, { value = 0, previous = 0 }) => add(tx, "all", "total", value - previous)),
];

export async function column(db: Database, name: string) {
  const cells = await db.transaction((tx) => collect(tx.scan(sums)));
  return Object.fromEntries(cells.filter(({ column }) => column === name).map(({ row, value }) => [row, value]));
}

/** Leaves the observers registered and backfilled, with no worker. */
export async function register(db: Database, observers: Parameters<Database["startWorker"]>[0]) {
  const worker = await db.startWorker(observers);
  await db.settled();
  await worker.close();
}

/** Balances of 1 in `count` rows. */
export function ones(count: number) {
  return Object.fromEntries(Array.from({ length: count }, (_, index) => [`row ${index}`, 1]));
}

/** Takes the snapshot, and gives a way to get the whole backup. */
export async function beginExport(db: Database) {
  const backup = exportBackup(db);
  const lines = [(await backup.next()).value, (await backup.next()).value];
  return async () => [...lines, ...(await collect(backup))];
}

export async function runsAfterRestoring(stage: Stage, lines: string[]) {
  const restored = await stage.another().client();
  await restoreBackup(restored, lines);
  await register(restored, [countRuns]);
  return column(restored, "runs");
}
