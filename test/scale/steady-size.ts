import { stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { open, type Transaction } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { cells, kilobyteAt, rowAt } from "./cells.js";
import { sizeOf } from "./contents.js";
import { demand, demandLevel, whole } from "./figures.js";

const retentionMs = 2000;
const runSeconds = 60;
const transactionsPerSecond = 20;
const cellsOfEachKind = 20;
const liveCells = 500;

/** Overwrites short and long values, creates cells, and deletes the oldest. */
function churn(tx: Transaction, turn: number) {
  for (let index = turn * cellsOfEachKind; index < (turn + 1) * cellsOfEachKind; index++) {
    tx.set(cells, `kept ${index % liveCells}`, "text", index % 10 === 0 ? kilobyteAt(index).repeat(4) : rowAt(index));
    tx.set(cells, `passing ${index}`, "text", kilobyteAt(index));
    tx.delete(cells, `passing ${index - liveCells}`, "text");
  }
}

export async function checkSteadySize(folder: string) {
  const store = embeddedStore(folder);
  const db = await open(store, { retentionMs });
  const sizes = { records: [] as number[], file: [] as number[] };
  for (let second = 0, turn = 0; second < runSeconds; second++) {
    for (let count = 0; count < transactionsPerSecond; count++, turn++) {
      await Promise.all([db.transaction((tx) => churn(tx, turn)), sleep(1000 / transactionsPerSecond)]);
    }
    sizes.records.push((await sizeOf(store)).bytes);
    sizes.file.push((await stat(join(folder, "percolator.mdb"))).size);
  }
  const { collections } = db.stats();
  await db.close();
  await store.close();

  const writes = 3 * cellsOfEachKind * transactionsPerSecond * runSeconds;
  demand(collections > 0, `${whole(writes)} writes, a retention of ${retentionMs} ms, ${collections} automatic passes`);
  for (const [what, bytes] of Object.entries(sizes)) demandLevel(what, bytes);
}
