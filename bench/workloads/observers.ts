import assert from "node:assert/strict";
import { type Database, observer, table } from "../../src/index.js";
import { rowKey, type Workload } from "./workload.js";

const inputs = table<{ value: number }>("inputs");
const outputs = table<{ runs: number }>("outputs");

const countRuns = observer("count-runs", inputs, "value", async (tx, { row }) => {
  tx.set(outputs, row, "runs", ((await tx.get(outputs, row, "runs")) ?? 0) + 1);
});

/** Each operation writes a new cell, so none collapse, and the round lasts until each has had its run. */
export function observerRuns(db: Database): Workload {
  let written = 0;
  return {
    load: async () => void (await db.startWorker([countRuns])),
    operate() {
      const id = written++;
      return db.transaction((tx) => tx.set(inputs, rowKey(id), "value", id));
    },
    drain: () => db.settled({ timeoutMs: 300_000 }),
    async check() {
      const snapshot = await db.snapshot();
      const found = { cells: 0, runs: 0 };
      for await (const { value } of snapshot.scan(outputs)) {
        found.cells++;
        found.runs += value;
      }
      await snapshot.close();
      assert.deepEqual(found, { cells: written, runs: written });
    },
    close: () => db.close(),
  };
}
