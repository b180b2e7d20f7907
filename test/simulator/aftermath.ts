import { cellAt, space } from "../../src/encoding/cell.js";
import { ackTable, clientsRow, scanWholeRow } from "../../src/encoding/keys.js";
import type { Presence } from "../../src/encoding/presence-record.js";
import { decodeHint } from "../../src/encoding/record.js";
import { defaultTuning } from "../../src/io/tuning.js";
import { newestTs } from "../../src/protocol/head.js";
import type { Page } from "../../src/store/contract.js";
import { readEverything, type Step } from "../checker/plan.js";
import { Client, patientMs } from "./client.js";
import { describeAnswer } from "./describe.js";
import { inspect } from "./inspections.js";
import type { Run } from "./log.js";
import type { Recipe } from "./scenario.js";
import { survey } from "./survey.js";
import { collect } from "./tables.js";
import type { Workload } from "./workload.js";
import type { World } from "./world.js";

/** Once the faults have stopped: every transaction commits, every change is processed, and nothing is left behind. */
export async function demandLiveness(world: World, survivors: Client[], workload: Workload): Promise<void> {
  if (world.settings.retentionMs < 1e6 && survivors[0] && !world.skewed) await demandCollection(world, survivors[0]);
  const last = await new Client(world, "Z", workload).open();
  if (isCalm(world)) {
    const locks = await collect(world.library.listLocks(last.db));
    if (locks.length > 0) world.violate("leftover", `with no fault, ${JSON.stringify(locks)} stayed`);
  }

  if (world.settings.checked) await survey(world, last);
  await Promise.all(world.unknown.map((attempt) => last.recorder.settle(attempt)));
  // A reader finishes what it meets, so in some runs the observers have to do without one.
  const readsFirst = world.scenario.seed % 4 < 2;
  if (readsFirst) await last.mustCommit("read-first", readEverything);
  await workload.loans.check(last.db);
  const recipes = recipesOf(world);
  for (const recipe of recipes) {
    // Starting a worker may mend what was lost, so one that runs is left to it.
    if (!survivors.some(({ workers }) => workers.has(recipe))) await workload[recipe].start(last, 8);
  }
  await finishObservers(world, last, survivors, workload);
  if (recipes.size > 0) await last.db.settled();
  for (const recipe of recipes) await workload[recipe].check(last.db);
  if (world.uses("index")) await workload.people.check(last.db);
  if (world.settings.placing) await workload.places.check(last);
  await workload.indexed.check(last.db);
  await last.mustCommit("read-all", readEverything);
  await workload.watches.check(last.db);
  if (world.uses("gc") && workload.observers.watchers.length > 0) await demandNoSpentAcks(world, last);
  if (world.uses("watch", "startWorker") && world.scenario.seed % 5 === 0) await demandRest(world);
  await workload.backups.check(last);
  if (world.settings.checked) await inspect(world, "end", last.db, { kind: "inspect", what: "check", cell: "" });
  if (!world.settings.brief) {
    await workload.observers.removeAll(last.db);
    await contendAndDelete(world, last, survivors.slice(0, 3));
  }
  if (!world.uses("startWorker", "startRecipe", "watch", "lend")) await demandNothingOpen(world, survivors);
  await Promise.all(survivors.map((client) => client.close()));
  if (!world.settings.brief) await collectAll(world, last);
  await last.close();
}

/** Every database has been closed. No timer goes on for ever. */
export async function demandNoTimers(world: World): Promise<void> {
  const count = () => world.processes.reduce((sum, { timers }) => sum + timers.foreground + timers.background, 0);
  if (count() > 0) await world.time.sleep(65_000);
  if (count() > 0) world.violate("leftover", `${count()} timers have outlived their databases`);
}

/** With a short timeout, a transaction that fails does not wait for its other prewrites, and its release may miss one. */
function isCalm(world: World): boolean {
  const isImpatient = world.scenario.tasks.some(({ action }) => "plan" in action && action.plan.timeoutMs);
  return !(
    world.disturbed ||
    isImpatient ||
    world.settings.timeoutMs ||
    world.uses("startWorker", "startRecipe", "lend", "service")
  );
}

/** A group whose members have all given up may still be resting between two tries of a read. */
async function demandNothingOpen(world: World, survivors: Client[]): Promise<void> {
  const isOpen = () => survivors.some(({ db }) => db.stats().open > 0);
  if (isOpen() && world.disturbed) await world.time.sleep(1000);
  if (isOpen()) world.violate("leftover", "a snapshot or a transaction stayed open");
}

/** An observer keeps nothing for a cell that is gone. */
async function demandNoSpentAcks(world: World, { db }: Client): Promise<void> {
  const book = world.referee?.book;
  if (!book) return;
  const { pruneBelow } = book.control;
  // A late call may have put back a lease, which holds this pass below an earlier one.
  const { records } = world.storeOf("percolator").apply(scanWholeRow(clientsRow, Infinity)) as Page;
  const leases = records.flatMap(({ value }) => decodeHint<Presence<number>>(value)?.body ?? []);
  await db.gc({ keepMs: 0 });
  const line = Math.min(book.control.pruneBelow, ...leases.filter((ts) => ts < pruneBelow));
  for (const { id, name, table } of book.control.observers) {
    for (const { cell, head } of [...book.pages.values()]) {
      if (cell.table !== ackTable(id) || head.oldest === 0 || newestTs(head) >= line) continue;
      if (book.placed(cellAt(table, cell.row, cell.column)).head.writes.length === 0)
        world.violate("leftover", `${name} kept its ack of ${cell.row}`);
    }
  }
}

/** Nobody has to ask for it. A new client would change the retention, so this comes first. */
async function demandCollection(world: World, client: Client): Promise<void> {
  const { time, referee, settings, library } = world;
  for (let round = 0; referee && round < 2; round++) {
    await client.db.transaction((tx) => tx.delete(library.table("ticks"), "", ""), { timeoutMs: patientMs });
    const { last } = referee.book.counter;
    // Two passes may be needed, and each of their steps takes some round trips and a rest.
    const { pageRecords, collectionPages } = { ...defaultTuning, ...settings.tuning };
    const passesMs = (100 * settings.latencyMs * referee.book.pages.size) / (pageRecords * collectionPages);
    const untilMs = time.nowMs + 5000 + 6 * settings.retentionMs + 12 * settings.lockTtlMs + passesMs;
    while (referee.book.control.pruneBelow < last && time.nowMs < untilMs) await time.sleep(settings.retentionMs / 2);
    if (time.nowMs >= untilMs) return world.violate("leftover", `nobody collected up to ${last}`);
  }
}

/** Workers and watches that have nothing to do take no timestamps, or they would keep waking each other. */
async function demandRest(world: World): Promise<void> {
  const { time, referee, settings } = world;
  if (!referee || settings.retentionMs < Infinity) return;
  await time.sleep(2000);
  const { last } = referee.book.counter;
  await time.sleep(700);
  if (referee.book.counter.last > last) world.violate("needless", "the counter moves in a store at rest");
}

async function contendAndDelete(world: World, last: Client, clients: Client[]): Promise<void> {
  const { cells } = world;
  // Rivals in opposite orders, with every kind of lock.
  const rivals = clients.map((client, index) => {
    const some = index % 2 ? cells.slice(0, 3).reverse() : cells.slice(0, 3);
    const steps = some.map((cell): Step => ({ kind: "append", cell, locking: index < 2 }));
    return client.mustCommit(`rival-${index}`, { style: "retried", steps, serializable: index === 2, async: true });
  });
  await Promise.all(rivals);
  const deletes = cells.map((cell): Step => ({ kind: "delete", cell })).slice(keptCells(world).length);
  await last.mustCommit("delete-all", { style: "retried", steps: [...readEverything.steps, ...deletes] });
}

async function finishObservers(world: World, last: Client, survivors: Client[], { observers, backups }: Workload) {
  if (observers.watchers.length === 0) return;
  let copied: Run[] | undefined;
  if (world.settings.finalBackup) {
    await Promise.all(survivors.map((client) => client.stopWorker("observers")));
    await world.time.sleep(2 * world.settings.lockTtlMs);
    copied = await backups.copyAtRest(last);
  }
  await observers.start(last.db, { concurrency: 8 }, last.process);
  await observers.checkSettled("end", last.db);
  // An async commit that was never acknowledged notifies once someone completes it.
  await last.mustCommit("read-settled", readEverything);
  await observers.settle(last.db);
  await observers.checkChain(last.db);
  if (!observers.watchers.includes("log")) return;
  const runs = await observers.log.check(last.db, observers.registeredAt);
  const [here, there] = [runs, copied ?? runs].map((all) => String(all.map((run) => [run.cell, run.value]).sort()));
  if (here !== there) world.violate("backup", `the store had the runs ${here}, and its copy ${there}`);
}

function recipesOf({ scenario }: World): Set<Recipe> {
  const byKind: Record<string, Recipe> = { count: "counter", enqueue: "outbox" };
  return new Set(
    scenario.tasks.flatMap(({ action }) => ("recipe" in action ? action.recipe : (byKind[action.kind] ?? []))),
  );
}

/** In half the runs, the garbage lies among live records. */
function keptCells({ cells, scenario }: World): string[] {
  return scenario.seed % 2 ? [] : cells.slice(0, cells.length >> 1);
}

/** What the observers and the recipes wrote is still live. All else must go. */
const live = /^e|^.(loans|orders|mirror|relay|digest|log|bell|counter|outbox|people|members|\x7f)/;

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

function findLeftovers(world: World): string[] {
  const ends = { start: { row: "", column: "" }, end: { row: "~", column: "" } };
  const scan = { kind: "scan", ...ends, reverse: false, limit: Infinity, keysOnly: false } as const;
  const others = [...new Set(Object.values(world.settings.place ?? {}))].map((name) => `percolator ${name}`);
  const records = ["percolator", ...others].flatMap((name) => (world.storeOf(name).apply(scan) as Page).records);
  const all = records
    .filter(({ row }) => !row.startsWith(space.meta))
    .map((record) => ({ record, text: describeAnswer(scan, { records: [record], more: false }) }));
  // A kept cell has a head with one put, and the data of that put.
  const kept = keptCells(world).flatMap((cell) => {
    const head = all.find(({ text }) =>
      new RegExp(`^\\[head ${cell} \\{put[^;]*(; (lock|fence)[^;]*)*\\}`).test(text),
    )?.text;
    return head ? [head, `[data ${cell}@${/put-long (\d+)/.exec(head)?.[1]}]`] : [];
  });
  const isLive = (row: string, text: string) =>
    kept.includes(text) || (live.test(row) && row[0] !== space.history && row[0] !== space.graves);
  return all.filter(({ record, text }) => text.includes("LOCKED") || !isLive(record.row, text)).map(({ text }) => text);
}
