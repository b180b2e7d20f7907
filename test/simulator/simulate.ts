import { setImmediate as nextTurn } from "node:timers/promises";
import { check } from "../checker/check.js";
import { demandLiveness, demandNoTimers } from "./aftermath.js";
import { Client } from "./client.js";
import type { Library } from "./library.js";
import { Attempts } from "./referee/attempts.js";
import type { Scenario } from "./scenario.js";
import { Seat } from "./seat.js";
import { outageMs } from "./service.js";
import { Stuck } from "./virtual-time.js";
import { Workload } from "./workload.js";
import { type Counts, type Violation, World } from "./world.js";

export interface Result {
  /** The first, if there was any. */
  violation: Violation | undefined;
  transactions: number;
  counts: Counts;
  /** Empty unless it was asked for. */
  trace: string[];
}

/** Runs one scenario: safety under faults, then liveness without. The same scenario gives the same run. */
export async function simulate(library: Library, scenario: Scenario, traced = false): Promise<Result> {
  const world = new World(library, scenario, traced);
  library.seedUuids(scenario.seed);
  process.on("unhandledRejection", world.fail);
  try {
    await world.time.run(play(world), limitMs(scenario));
  } catch (error) {
    if (error instanceof Stuck) world.violate("stuck", error.message);
    else world.fail(error);
  }
  await nextTurn();
  process.off("unhandledRejection", world.fail);

  const { referee } = world;
  const { anomalies, reads, ambiguousReads } = check(world.history.values(), (footprints) => {
    if (referee && world.violations.length === 0) new Attempts(referee.book).check(footprints);
  });
  const counts = { ...world.counts, "reads checked": reads, "reads ambiguous": ambiguousReads };
  return {
    violation: anomalies[0] ?? world.violations[0],
    transactions: world.transactions,
    counts,
    trace: world.lines,
  };
}

/** Every call is bounded by a timeout of at most 30 s, and only a task with a fault should ever meet one. */
function limitMs({ tasks }: Scenario): number {
  return (
    300_000 +
    (tasks.at(-1)?.atMs ?? 0) +
    Math.max(0, ...tasks.map(({ action }) => (action.kind === "service" ? outageMs(action) : 0))) +
    tasks.reduce((sum, { faults }) => sum + faults.reduce((ms, fault) => ms + fault.ms, 0), 0)
  );
}

async function play(world: World): Promise<void> {
  const { tasks } = world.scenario;
  const workload = new Workload(world);
  const names = [...new Set(tasks.map(({ client }) => client))].sort();
  const tasksOf = (name: string) => tasks.filter(({ client }) => client === name);
  const seats = names.map((name) => new Seat(world, name, tasksOf(name), workload));
  const { bystander, indexedLoans } = world.settings;
  // Clients that open an empty store together race to mark it, which costs each of them several calls.
  const staggerMs = world.scenario.seed % 8 > 0 && world.scenario.themes.length > 0 ? 10 * world.settings.latencyMs : 0;
  const first = bystander || indexedLoans ? await new Client(world, "Y", workload).open() : undefined;
  if (first && indexedLoans) await workload.loans.prepare(first.db);
  await Promise.all(seats.map((seat, at) => seat.work(at === 0 ? 0 : staggerMs)));

  for (const { client } of seats) client.link.heal();
  world.healed = true;
  await world.time.sleep(Math.max(0, world.calmAtMs - world.time.nowMs) + 80 * world.settings.latencyMs + 50);
  const survivors = seats.map(({ client }) => client).filter(({ gone }) => !gone);
  for (const { process } of survivors) process.skewMs = 0;
  world.trace?.("", "the faults stop");
  await workload.watches.check();
  if (bystander) {
    await Promise.all(survivors.splice(0).map((client) => client.leave("close")));
    await workload.loans.checkSwept();
  }
  await first?.close();
  await demandLiveness(world, survivors, workload);
  await Promise.all(seats.flatMap(({ wrecks }) => wrecks));
  await demandNoTimers(world);
}
