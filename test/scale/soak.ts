import { stat } from "node:fs/promises";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { type Database, observer, open, table } from "percolator-kv";
import { embeddedStore } from "percolator-kv/embedded";
import { cells, kilobyteAt, rowAt } from "./cells.js";
import { sizeOf } from "./contents.js";
import { demand, demandLevel, whole } from "./figures.js";

const runSeconds = Number(process.env.SOAK_SECONDS ?? 240);
const retentionMs = 2000;
const loopsOfEachKind = 8;
const looks = 48;

const queue = table<{ item: number }>("queue");
const totals = table<{ value: number }>("totals");
const copies = table<{ value: number }>("copies");
const copier = observer("copy", totals, "value", (tx, { row, value = 0 }) => tx.set(copies, row, "value", value));

/** Each keeps the live data at one size. */
const loads: ((db: Database, loop: number, turn: number) => Promise<unknown>)[] = [
  (db, loop, turn) => db.transaction((tx) => tx.set(cells, `short ${loop} ${turn % 50}`, "text", rowAt(turn))),
  (db, loop, turn) => db.transaction((tx) => tx.set(cells, `long ${loop}`, "text", kilobyteAt(turn).repeat(4))),
  (db, loop, turn) =>
    db.transaction((tx) => {
      for (let index = 0; index < 5; index++) {
        tx.set(cells, `passing ${loop} ${turn} ${index}`, "text", "");
        tx.delete(cells, `passing ${loop} ${turn - 1} ${index}`, "text");
      }
    }),
  async (db, loop, turn) => {
    await db.transaction((tx) => tx.set(queue, `${loop} ${rowAt(turn)}`, "item", turn));
    await db.transaction(async (tx) => {
      for await (const { row } of tx.scan(queue, { prefix: `${loop} `, limit: 1 })) tx.delete(queue, row, "item");
    });
  },
  (db, loop) =>
    db.transaction(async (tx) => {
      const row = String(loop % 2);
      tx.set(totals, row, "value", ((await tx.get(totals, row, "value")) ?? 0) + 1);
    }),
];

/** A mixed load, as fast as it goes. The store and the process must level off. */
export async function checkSoak(folder: string) {
  setFlagsFromString("--expose-gc");
  const collectHeap = runInNewContext("gc");
  const store = embeddedStore(folder);
  const db = await open(store, { retentionMs });
  await db.startWorker([copier]);
  let isOver = false;
  const failures: unknown[] = [];
  const loops = loads.flatMap((load) =>
    Array.from({ length: loopsOfEachKind }, async (_, loop) => {
      for (let turn = 0; !isOver; turn++) await load(db, loop, turn).catch((error) => failures.push(error));
    }),
  );
  const sizes = { records: [] as number[], file: [] as number[], "heap and buffers": [] as number[] };
  for (let look = 0; look < looks; look++) {
    await sleep((1000 * runSeconds) / looks);
    collectHeap();
    const { heapUsed, arrayBuffers } = process.memoryUsage();
    sizes["heap and buffers"].push(heapUsed + arrayBuffers);
    sizes.records.push((await sizeOf(store)).bytes);
    sizes.file.push((await stat(join(folder, "percolator.mdb"))).size);
  }
  isOver = true;
  await Promise.all(loops);
  const { commits, collections, backgroundFailures } = db.stats();
  await db.close();
  await store.close();

  demand(collections > 0, `${whole(commits)} commits and ${collections} passes in ${runSeconds} s`);
  demand(
    failures.length + backgroundFailures === 0,
    `${failures.length + backgroundFailures} errors ${failures[0] ?? ""}`,
  );
  for (const [what, bytes] of Object.entries(sizes)) demandLevel(what, bytes);
}
