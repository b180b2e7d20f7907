import { type Operation, observer, table } from "percolator-kv";
import { counter } from "percolator-kv/recipes";
import { expect } from "vitest";
import { ones } from "../hazards/counting.js";
import { atomicScene, everyScene, type Stage } from "../hazards/stage.js";
import { setBalances } from "../suite/site.js";

const bytesOf = (operations: Operation[]) =>
  operations.reduce((sum, operation) => sum + 50 + ("value" in operation ? operation.value.length : 0), 0);

async function costsOf(stage: Stage, count: number) {
  const [worker, writer] = [await stage.actor(), await stage.actor()];
  const observers = Array.from({ length: count }, (_, at) => observer(`o${at}`, table(`t${at}`), "v", () => {}));
  const start = await worker.sends(() => worker.db.startWorker(observers).then(() => stage.sleep(1000)));
  await worker.db.settled();
  await setBalances(writer.db, { first: 1 });
  await stage.sleep(1000);
  const idle = await worker.sends(() => stage.sleep(20_000));
  let write: Operation[] = [];
  const beside = await worker.sends(async () => {
    write = await writer.sends(() => setBalances(writer.db, { wang: 1 }));
    await stage.sleep(1000);
  });
  await Promise.all([worker.db.close(), writer.db.close()]);
  return { start: bytesOf(start), idle: idle.length, beside: beside.length, write: bytesOf(write) };
}

everyScene("ten times the observers cost ten times as much to start, and no more after that", async (stage) => {
  const [few, many] = [await costsOf(stage.another(), 10), await costsOf(stage.another(), 100)];
  expect(many.start).toBeLessThan(11 * few.start);
  expect(many.idle).toBeLessThan(1.1 * few.idle);
  expect(many.beside).toBeLessThan(1.5 * few.beside);
  expect(many.write).toBeLessThan(1.1 * few.write);
  expect(stage.errors).toEqual([]);
});

atomicScene(
  "a worker finds the work of each of its observers, also behind a long backlog of another's",
  async (stage) => {
    const [db, writer, seen] = [await stage.client(), await stage.client(), new Set<string>()];
    const watch = (name: string) => observer(name, table(name), "v", () => seen.add(name));
    await db.startWorker([watch("first")]).then((worker) => worker.close());
    await db.startWorker([watch("absent")]).then((worker) => worker.close());
    await db.startWorker([watch("first"), watch("last")]);
    await stage.sleep(1000);
    await writer.transaction((tx) => {
      for (const name of ["first", "absent", "last"]) for (const row in ones(20)) tx.set(table(name), row, "v", 1);
    });
    await stage.sleep(450);
    expect([...seen].sort()).toEqual(["first", "last"]);
  },
);

atomicScene("a counter's worker starts with more keys waiting than a transaction can hold", async (stage) => {
  const [db, views] = [await stage.client(), counter("views")];
  const keys = Object.keys(ones(1500));
  await db.transaction((tx) => keys.map((key) => views.add(tx, key)));
  const starter = await stage.client({ tuning: { bufferBytes: 600_000 } });
  const wakeAll = starter.transaction((tx) => keys.map((key) => tx.notify(table("views"), key, "total")));
  await expect(wakeAll).rejects.toMatchObject({ code: "LIMIT_EXCEEDED" });
  await (await views.startWorker(starter, { concurrency: 1 })).close();
  const folded = (await stage.heads()).filter(({ cell }) => cell.table === "views").length;
  expect((await db.observers())[0].backlog + folded).toBeGreaterThanOrEqual(keys.length);
});
