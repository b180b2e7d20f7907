// Fills a store, and gets out of that by deleting and collecting. It prints how each step ended.
import { open, table } from "percolator-kv";

const rows = table<{ value: string }>("rows");
const commit = process.argv[3] as "auto" | "two-phase";
const value = "x".repeat(1000);
const hasty = await open(process.argv[2], { commit, timeoutMs: 0 });
const add = (db, batch: number) =>
  db.transaction((tx) => {
    for (let row = 0; row < 20; row++) tx.set(rows, `${batch}/${row}`, "value", value);
  });

let [batches, refusals] = [0, 0];
const endings = new Set<string>();
while (refusals < 20) {
  await add(hasty, batches++).catch(({ code, message }) => {
    // On a busy machine, a call may merely be late.
    if (!message.includes("full")) return;
    refusals++;
    endings.add(`${code} ${message}`);
  });
}
await hasty.close();

const db = await open(process.argv[2], { commit });
const read = await db.transaction((tx) => tx.get(rows, "1/0", "value"));
for (let batch = 0; batch < batches; batch++) {
  await db.transaction(async (tx) => {
    for await (const { row } of tx.scan(rows, { prefix: `${batch}/` })) tx.delete(rows, row, "value");
  });
}
await db.gc({ keepMs: 0 });
for (let batch = 0; batch < 5; batch++) await add(db, batch);
await db.close();
console.log(JSON.stringify({ endings: [...endings], isRead: read === value }));
