import { space } from "../../src/encoding/cell.js";
import type { Page } from "../../src/store/contract.js";
import { readEverything, type Step } from "../checker/plan.js";
import { Client } from "./client.js";
import { describeAnswer } from "./describe.js";
import type { Observers } from "./observers.js";
import type { World } from "./world.js";

/** Once the faults have stopped: every transaction commits, every change is processed, and nothing is left behind. */
export async function demandLiveness(world: World, survivors: Client[], observers: Observers): Promise<void> {
  const { cells } = world;
  const last = await new Client(world, "Z", observers).open(Infinity);

  await Promise.all(world.unknown.map((attempt) => last.recorder.settle(attempt)));
  await last.mustCommit("read-all", readEverything);
  if (world.scenario.tasks.some(({ action }) => action.kind === "startWorker")) {
    await observers.start(last.db, 8, last.process);
    await observers.checkSettled("end", last.db);
    await observers.checkLog(last.db);
    await Promise.all(["digest", "relay", "mirror", "log", "bells"].map((name) => last.db.removeObserver(name)));
  }

  // Rivals in opposite orders, with every kind of lock.
  const rivals = survivors.map((client, index) => {
    const some = index % 2 ? cells.slice(0, 3).reverse() : cells.slice(0, 3);
    const steps = some.map((cell): Step => ({ kind: "append", cell, locking: index < 2 }));
    return client.mustCommit(`rival-${index}`, { style: "retried", steps, serializable: index === 2, async: true });
  });
  await Promise.all(rivals);
  const deletes = cells.map((cell): Step => ({ kind: "delete", cell }));
  await last.mustCommit("delete-all", { style: "retried", steps: [...readEverything.steps, ...deletes] });
  await Promise.all(survivors.map((client) => client.close()));

  await collectAll(world, last);
  await last.close();
}

/** What the observers wrote is still live. All else must go. */
const live = /^.(mirror|relay|digest|log|bell)/;

async function collectAll(world: World, { db }: Client): Promise<void> {
  let leftovers: string[] = [];
  // A dead client's lease holds the collector back until a pass has redated it and it has lapsed.
  for (let pass = 0; pass < 4; pass++) {
    await db.gc({ keepMs: 0 });
    leftovers = findLeftovers(world);
    if (leftovers.length === 0) return;
    await world.time.sleep(4 * world.settings.lockTtlMs);
  }
  world.violate("leftover", `collection left ${leftovers.join(", ")}`);
}

function findLeftovers({ store }: World): string[] {
  const ends = { start: { row: "", column: "" }, end: { row: "~", column: "" } };
  const scan = { kind: "scan", ...ends, reverse: false, limit: Infinity, keysOnly: false } as const;
  const { records } = store.apply(scan) as Page;
  return records
    .filter(({ row }) => !row.startsWith(space.meta))
    .map((record) => ({ record, text: describeAnswer(scan, { records: [record], more: false }) }))
    .filter(
      ({ record, text }) => text.includes("LOCKED") || record.row.startsWith(space.history) || !live.test(record.row),
    )
    .map(({ text }) => text);
}
