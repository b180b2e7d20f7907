/** Works on the target, careless of its promises, and then closes the database or forgets to. */
import { rejects } from "node:assert/strict";
import { observer, open, table } from "percolator-kv";

const [target, ending] = process.argv.slice(2);
const cells = table<{ n: number }>("cells");
const db = await open(target, { lockTtlMs: 300, retentionMs: 0 });

const worker = await db.startWorker([observer("watch", cells, "n", () => {})]);
await db.transaction((tx) => tx.set(cells, "a", "n", 1), { signal: new AbortController().signal });
await db.settled();
if (ending === "forget") await worker.close();

const failing = db.transaction((tx) => {
  for (const call of [tx.get(cells, "a", "n"), tx.getForUpdate(cells, "b", "n"), tx.getRow(cells, "a")]) void call;
  void tx.deleteRow(cells, "a");
  void tx.flush();
  throw new Error("mine");
});
await rejects(failing, /mine/);

const queueing = db.transaction((tx) => {
  void tx.savepoint(() => new Promise(() => {}));
  tx.savepoint(() => {}).catch(() => {});
  throw new Error("mine");
});
await rejects(queueing, /mine/);

await db.snapshot();
await (await db.begin()).getForUpdate(cells, "held", "n");
await db.transaction((tx) => tx.set(cells, "c", "n", 1), { commit: "async" });
if (ending === "close") await db.close();

const doneMs = performance.now();
process.on("exit", () => console.log(Math.round(performance.now() - doneMs)));
