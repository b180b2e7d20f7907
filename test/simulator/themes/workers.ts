import type { Theme } from "../climate.js";
import { withCounter } from "../scenario.js";

/** Workers and their handlers. All but `service` go after `observers`. */
export const workers = {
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
      Object.assign(climate, { faults: { outage: 1, blackout: 2, "cut-off": 1 }, lasting: 0.9, leadFaults: 0.1 });
      climate.aims.startWorker = ["commitPoint", "commitPoint", "runs"];
    }
  },

  /** Handlers fail, and several workers share the cells. */
  failing(climate, random) {
    Object.assign(climate.settings, { handlerFailures: 0.6, handlerMs: 3 * climate.gapMs });
    Object.assign(climate, { started: 1, workers: "VW", freshCells: false, leadFaults: 0.2, extras: 4, onlookers: 0 });
    Object.assign(climate, { scenes: 2, plots: random.pick([1, 3]), filled: 0.8 });
    Object.assign(climate.actions, { startWorker: 30, failures: 10 });
  },

  /** An observer calls a service that is down, or refuses some cells. */
  service(climate) {
    Object.assign(climate, { actions: { service: 1 }, scenes: 1, extras: 0, filled: 0, onlookers: 0 });
    Object.assign(climate, { faultRate: 0, hazards: 0 });
    Object.assign(climate.settings, { lockTtlMs: 30_000, skewMs: undefined, brief: true });
    climate.settings.tuning = {};
  },

  /** A worker is slow at every call, so that writers get between any two of its reads. It comes after `workers`. */
  sluggish(climate) {
    Object.assign(climate, { sluggish: ["startWorker"], leadFaults: 1, leadLocks: 1, aim: "commitPoint", plots: 3 });
    Object.assign(climate, { watchers: ["log"], onlookers: 0, faults: { "slow-request": 1 }, workers: "V", scenes: 2 });
    Object.assign(climate.settings, { timeoutMs: undefined, handlerMs: 0 });
    climate.mix.async = 0;
  },

  /** A second worker finds a notification that the first has served and not yet removed. It comes after `collection`. */
  twins(climate, random) {
    Object.assign(climate, { watchers: ["log"], started: 0, openers: ["startWorker"], workers: "VWU", scenes: 1 });
    Object.assign(climate, {
      staples: [
        "startWorker",
        ...random.pick([
          ["glance", "gc"],
          ["gc", "gc"],
        ]),
      ],
      extras: 0,
    });
    Object.assign(climate, {
      openerAims: { startWorker: ["removals"] },
      aims: { startWorker: ["acks"] },
      lasting: 0.4,
    });
    Object.assign(climate, { roleFaults: { startWorker: 1 }, leadFaults: 0, faultRate: 0.01, filled: 0, plots: 3 });
    Object.assign(climate, { onlookers: 0, lulls: 1, laterLulls: 0, actions: { startWorker: 1, transaction: 1 } });
    Object.assign(climate.mix.steps, { append: 0, put: 1, delete: 4 });
    Object.assign(climate.settings, { hiddenLeases: false, retentionMs: Infinity, handlerMs: 0, handlerFailures: 0 });
  },

  /** Work moves down a chain of slow handlers while `settled` looks for it. */
  pipeline(climate) {
    Object.assign(climate, { watchers: ["chain"], started: 1, plots: 1, scenes: 3, onlookers: 1, leadFaults: 0 });
    Object.assign(climate, {
      aims: { settled: ["notifications"] },
      filled: 0,
      extras: 0,
      staples: ["settled", "settled"],
    });
    Object.assign(climate.settings, { ordered: false, declaredOrdered: false, optional: withCounter, lockTtlMs: 3000 });
    Object.assign(climate.settings, { handlerMs: 3 * climate.gapMs, handlerFailures: 0, finalBackup: false });
    Object.assign(climate, { lulls: 0, laterLulls: 0 });
  },
} satisfies Record<string, Theme>;
