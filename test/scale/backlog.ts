import { join } from "node:path";
import { open } from "percolator-kv";
import { cells, rowAt, watcher } from "./cells.js";
import { demand, demandLinear, whole } from "./figures.js";
import { describeCost, inSmallHeap } from "./small-heap.js";

export async function checkBacklog(folder: string) {
  demandLinear("notification", await drain(join(folder, "small"), 100_000), await drain(folder, 1_000_000));
}

async function drain(folder: string, count: number) {
  await using db = await open(folder);
  const worker = await db.startWorker([watcher]);
  await db.settled();
  await worker.close();
  for (let from = 0; from < count; from += 10_000) {
    await db.transaction((tx) => {
      for (let index = from; index < from + 10_000; index++) tx.set(cells, rowAt(index), "text", "new");
    });
  }
  const [before] = await db.observers();

  const cost = await inSmallHeap("drain", folder, count).ended;

  const [after] = await db.observers();
  const counts = `${whole(before.backlog)} notifications, ${whole(cost.count)} runs, ${whole(after.backlog)} left`;
  demand(before.backlog === count && cost.count === count && after.backlog === 0, `${counts}: ${describeCost(cost)}`);
  return cost;
}
