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
      scenes: has("bells") ? 3 : random.pick([1, 1, 2]),
      plots: has("chain") ? 1 : 3,
      extras: Math.min(climate.extras, 2),
      filled: has("bells") ? 0 : 0.3,
      started: has("bells") ? 1 : 0.4,
    });
    Object.assign(climate, { onlooker: "settled", onlookers: has("chain") });
    Object.assign(actions, {
      audit: 10,
      stopWorker: random.pick([0, 20]),
      settled: 20,
      failures: random.pick([0, 10]),
    });
    if (has("bells")) Object.assign(actions, { ring: 300, transaction: 0, audit: 0, glance: 0 });
    Object.assign(actions, { startWorker: 10, startIdler: 5 });
    if (climate.aim === "writes") climate.aim = "notices";
    climate.staples.unshift(has("chain") ? "settled" : random.pick(["startWorker", "startWorker", "settled"]));
    if (has("bells")) climate.staples.unshift("ring", "readMarks", "ring");

    // An idle worker looks for work every few hundred milliseconds, which must be about the time between two tasks.
    const factor = 250 / climate.gapMs;
    climate.gapMs *= factor;
    settings.latencyMs *= factor;
    settings.lockTtlMs = Math.max(climate.gapMs * random.pick([2, 4]), 50 * settings.latencyMs);
    settings.handlerFailures = random.pick([0, 0, 0, 0.6]);
    settings.handlerMs = climate.gapMs * random.pick([0, 2, 2 * has("chain")]);
    settings.writesBack = random.pick([undefined, undefined, "plainly", "flushing"]);
    settings.finalBackup = random.chance(0.1);
    settings.commit = random.pick([undefined, undefined, undefined, "async", "two-phase"]);
    if (random.chance(0.15)) Object.assign(climate.mix, { rows: 1, columns: 2 });
  },

  /** Weak notifications alone. */
  bells(climate, random) {
    if (random.chance(0.4)) climate.settings.tuning = { ...climate.settings.tuning, pageRecords: 1 };
    climate.roleFaults.ring = random.pick([0.1, 0.5]);
    if (random.chance(0.7)) climate.aims.ring = ["commitPoint"];
    Object.assign(climate, { watchers: ["bells"], leadFaults: 0.8, extras: 0 });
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
    climate.aims.gc = ["notifications", "scans"];
  },

  /** The observers are registered, and no worker runs until the faults have stopped. */
  backlog(climate) {
    Object.assign(climate, { started: 1, workers: "V", openers: ["stopWorker", ...climate.openers], onlookers: 0 });
    Object.assign(climate.actions, { startWorker: 0.01, settled: 0 });
    climate.staples = climate.staples.filter((role) => role !== "startWorker" && role !== "settled");
  },

  /** An export takes its snapshot while work waits, and goes on once that has been done. It comes after `backlog`. */
  exports(climate, random) {
    const isWeak = climate.watchers.includes("bells");
    const work = isWeak ? "ring" : "churn";
    const isPartial = !isWeak && climate.staples.length === 0;
    const before = isPartial || random.chance(0.4) ? (["startWorker", "stopWorker"] as const) : [];
    climate.openers = ["stopWorker", work, ...before, ...(isPartial ? [] : ([work] as const)), "backup"];
    const collects = climate.staples.includes("gc") && climate.settings.retentionMs === Infinity;
    climate.staples = [...(isWeak ? (["ring"] as const) : []), "startWorker", collects ? "gc" : "glance"];
    if (random.chance(0.4)) climate.staples.splice(-1, 0, work, "glance");
    Object.assign(climate, { scenes: 2, plots: 1, extras: 0, leadFaults: 0, faultRate: 0.02, churn: 1, filled: 0.4 });
    Object.assign(climate, { waiting: 0.7, restores: 0.05, roleFaults: { backup: 0.7 }, lulls: 0, laterLulls: 0 });
    Object.assign(climate, {
      aims: { backup: ["notifications", "scans"] },
      deleting: 0.75,
      partial: isPartial ? 0.8 : 0,
    });
    Object.assign(climate.settings, { handlerMs: 0, handlerFailures: 0, finalBackup: false });
    // An export does not survive a pass that overlooks its lease.
    if (collects) climate.settings.hiddenLeases = false;
    if (!isWeak) climate.watchers = isPartial ? ["chain", "log"] : ["log"];
    climate.actions = { startWorker: 0.01, glance: 1 };
  },

  /** The cells have a past before the observers are registered. It comes after `exports`. */
  heirs(climate) {
    Object.assign(climate, { started: 0, scenes: 1, plots: 3, partial: 0, deleting: 0.6, lasting: 0.9 });
    Object.assign(climate, { openers: ["churn", "startWorker", "stopWorker", "backup"], staples: ["churn", "glance"] });
    climate.actions = { glance: 1 };
  },

  /** The catalogue changes while an export reads it. */
  census(climate) {
    Object.assign(climate, { openers: ["backup"], staples: ["startWorker"], started: 0, scenes: 1, restores: 0.2 });
    Object.assign(climate, {
      openerFaults: { backup: 1 },
      aims: { backup: ["controlReads"] },
      lasting: 0.9,
      filled: 1,
    });
    Object.assign(climate, {
      faults: { "slow-request": 1 },
      faultRate: 0.02,
      leadFaults: 0.1,
      onlookers: 0,
      extras: 0,
    });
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
    Object.assign(climate.actions, { removeLog: 100, startWorker: 100, ring: 0, transaction: 100 });
    Object.assign(climate, { started: 0, filled: 0.8, openers: Array(random.pick([1, 2, 2])).fill("startWorker") });
    climate.staples.push("removeLog");
    climate.settings.rebuilds = random.pick([0, 0, 0.5]);
    climate.settings.handlerMs = climate.gapMs * random.pick([0, 6]);
    climate.lasting = 0.8;
    if (climate.settings.handlerMs === 0 && random.chance(0.7)) climate.aims.startWorker = ["commitPoint"];
  },

  /** Its version is raised while a worker is held, and others start on the new one. It comes after `removal`. */
  rebuilds(climate, random) {
    const isOldHeld = random.chance(0.55);
    climate.openers = isOldHeld ? ["startWorker"] : ["removeLog", "startWorker"];
    climate.staples = [...(isOldHeld ? (["removeLog"] as const) : []), "startWorker", "audit"];
    climate.aims = { startWorker: [isOldHeld ? "commitPoint" : "firstScan"] };
    Object.assign(climate, { openerFaults: { startWorker: 1 }, roleFaults: {}, started: Number(!isOldHeld) });
    climate.lasting = 0.85;
    Object.assign(climate, { extras: 0, scenes: 2, leadFaults: 0, faultRate: 0.02, filled: 1, workers: "UVW" });
    climate.faults = { "slow-request": 2, "pause-before": 1 };
    Object.assign(climate.settings, { rebuilds: 1, handlerMs: 0, handlerFailures: 0 });
  },
} satisfies Record<string, Theme>;
