import type { Theme } from "../climate.js";
import type { Watcher } from "../scenario.js";

/** Observers. `bells` goes before `observers`, and the others after it. */
export const observers = {
  observers(climate, random) {
    const { actions, settings } = climate;
    if (climate.watchers.length === 0)
      climate.watchers = random.pick<Watcher[]>([
        ["log"],
        ["log"],
        ["log"],
        ["chain"],
        ["chain"],
        ["bells"],
        ["chain", "log"],
      ]);
    const has = (watcher: Watcher) => Number(climate.watchers.includes(watcher));
    Object.assign(climate, {
      scenes: random.pick([1, 1, 2]),
      plots: has("chain") ? 1 : 3,
      extras: Math.min(climate.extras, 2),
      filled: 0.3,
      started: 0.4,
    });
    Object.assign(climate, { onlooker: "settled", onlookers: has("chain") });
    Object.assign(actions, {
      audit: 10,
      stopWorker: random.pick([0, 20]),
      settled: 20,
      failures: random.pick([0, 10]),
    });
    actions.ring = 300 * has("bells");
    Object.assign(actions, { startWorker: 10, startIdler: 5 });
    if (climate.aim === "writes") climate.aim = "notices";
    climate.staples.unshift(has("chain") ? "settled" : random.pick(["startWorker", "startWorker", "settled"]));
    if (has("bells")) climate.staples.unshift("ring", "ring");

    // An idle worker looks for work every few hundred milliseconds, which must be about the time between two tasks.
    const factor = 250 / climate.gapMs;
    climate.gapMs *= factor;
    settings.latencyMs *= factor;
    settings.lockTtlMs = Math.max(climate.gapMs * random.pick([2, 4]), 50 * settings.latencyMs);
    settings.handlerFailures = random.pick([0, 0, 0, 0.6]);
    settings.handlerMs = climate.gapMs * random.pick([0, 2, 2 * has("chain")]);
    settings.finalBackup = random.chance(0.1);
  },

  /** Weak notifications alone. */
  bells(climate, random) {
    if (random.chance(0.4)) climate.settings.tuning = { ...climate.settings.tuning, pageRecords: 1 };
    climate.roleFaults.ring = random.pick([0.1, 0.7]);
    Object.assign(climate, { watchers: ["bells"], leadFaults: 0, extras: 0 });
  },

  /** The observers are registered while a collection is under way. */
  newcomer(climate) {
    Object.assign(climate, {
      openers: ["gc", "startWorker", "stopWorker"],
      staples: [],
      started: 0,
      scenes: 1,
      workers: "V",
    });
    Object.assign(climate, { roleFaults: { gc: 1 }, faultRate: 0.05, leadFaults: 0.3, onlookers: 0, extras: 1 });
    Object.assign(climate.actions, { startWorker: 0, settled: 0 });
  },

  /** It is the worker that is held, or gives up. */
  workers(climate, random) {
    Object.assign(climate, {
      leadFaults: random.pick([0.1, 0.9]),
      lulls: 0.1,
      scenes: 3,
      freshCells: true,
    });
    Object.assign(climate, { plots: 1, roleFaults: { ...climate.roleFaults, startWorker: 0.95 } });
    Object.assign(climate, { filled: 0, started: 1, workers: random.pick(["V", "V", "VW"]), extras: 1 });
    climate.staples = climate.staples.filter((role) => role !== "startWorker");
    climate.mix.rows = 2;
    climate.openers.unshift("startWorker");
    if (random.chance(0.5)) {
      climate.settings.timeoutMs = climate.gapMs / 2;
      Object.assign(climate.faults, { outage: 8, blackout: 8, "cut-off": 4 });
    }
  },

  /** The observers are registered, and no worker runs until the faults have stopped. */
  backlog(climate) {
    Object.assign(climate, { started: 1, workers: "V", openers: ["stopWorker", ...climate.openers], onlookers: 0 });
    Object.assign(climate.actions, { startWorker: 0.01, settled: 0 });
    climate.staples = climate.staples.filter((role) => role !== "startWorker" && role !== "settled");
  },

  /** An export takes its snapshot while work waits, and goes on once that has been done. It comes after `backlog`. */
  exports(climate, random) {
    const work = climate.watchers.includes("bells") ? (["ring", "ring"] as const) : (["churn", "churn"] as const);
    const before = random.chance(0.5) ? (["startWorker", "stopWorker"] as const) : [];
    climate.openers = [work[0], ...before, work[0], "stopWorker", work[1], "backup"];
    climate.staples = [work[0], "startWorker", ...climate.staples.filter((role) => role !== "ring")];
    Object.assign(climate, { scenes: 2, plots: 1, extras: 0, leadFaults: 0, faultRate: 0.05, churn: 1, filled: 0.5 });
    Object.assign(climate, { waiting: 0.6, restores: 0.1, roleFaults: { backup: 0.7, churn: 0 }, laterLulls: 0 });
    Object.assign(climate.settings, { handlerMs: 0, handlerFailures: 0, finalBackup: false });
    if (climate.watchers.includes("chain")) climate.watchers = ["chain", "log"];
  },

  /** Handlers fail, and several workers share the cells. */
  failing(climate, random) {
    Object.assign(climate.settings, { handlerFailures: 0.6, handlerMs: 3 * climate.gapMs });
    Object.assign(climate, { started: 1, workers: "VW", freshCells: false, leadFaults: 0.2, extras: 4, onlookers: 0 });
    Object.assign(climate, { scenes: 2, plots: random.pick([1, 2]) });
    Object.assign(climate.actions, { startWorker: 30, failures: 10 });
  },

  /** An observer calls a service that is down, or refuses some cells. */
  service(climate) {
    Object.assign(climate, { actions: { service: 1 }, scenes: 1, extras: 0, filled: 0, onlookers: 0 });
    Object.assign(climate, { faultRate: 0, hazards: 0 });
    Object.assign(climate.settings, { lockTtlMs: 30_000, skewMs: undefined, brief: true });
    climate.settings.tuning = {};
  },

  /** An observer is removed and registered again. */
  removal(climate, random) {
    Object.assign(climate, {
      watchers: ["log"],
      staples: [],
      leadFaults: 0.2,
      extras: 1,
      onlookers: 0,
      plots: 1,
    });
    Object.assign(climate.roleFaults, { startWorker: 0.75, removeLog: 0.2 });
    Object.assign(climate.actions, { removeLog: 100, startWorker: 100, ring: 0 });
    Object.assign(climate, { started: 0, filled: 0.8, openers: Array(random.pick([1, 2, 2])).fill("startWorker") });
    climate.staples.push("removeLog");
    climate.settings.rebuilds = random.chance(0.5);
    if (climate.settings.rebuilds) climate.staples.push("startWorker", "startWorker");
  },
} satisfies Record<string, Theme>;
