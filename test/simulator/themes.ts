import type { Random } from "../checker/random.js";
import { type Climate, vary } from "./climate.js";
import type { Watcher } from "./scenario.js";

type Theme = (climate: Climate, random: Random) => void;

/** Each turns a climate toward one part of the library, or one kind of race. */
const themes = {
  /** A plain commit stops between two of its writes, and others meet what it has left. */
  ambush(climate, random) {
    const { mix, settings } = climate;
    Object.assign(mix, { serializable: 0, locking: 0, abandon: 0, async: 0.5 });
    Object.assign(mix, { styles: { manual: 5, retried: 1, snapshot: 0, past: 0 } });
    Object.assign(mix.steps, { append: 3, put: 3, delete: 1, get: 0, lock: 0 });
    Object.assign(settings.tuning, { groupCells: 500, asyncCells: 64 });
    Object.assign(climate, { waiting: 0, freedom: 0, hazards: 0, aim: "writes", onlookers: random.pick([0.3, 1]) });
    Object.assign(climate, { faultRate: random.pick([0.1, 0.1, 0.5]), extras: 2 });
  },

  /** A transaction waits between its steps while others go on. */
  sleepers(climate, random) {
    const { mix } = climate;
    Object.assign(mix, { rows: 2, locking: random.pick([0, 0.7]) });
    Object.assign(mix.steps, { get: 6, lock: random.pick([0, 4]) });
    Object.assign(climate, { waiting: 1, faultRate: random.pick([0.1, 0.1, 0.6]), extras: 2, hazards: 0 });
  },

  /** A transaction keeps a lock for longer than that lives unrenewed, and others queue behind it. */
  holders(climate, random) {
    const { settings, mix } = climate;
    Object.assign(climate, { waiting: 1, holding: 1, extras: 4, laterLulls: 0.4, onlookers: 0 });
    Object.assign(settings, {
      roughness: 0,
      skewMs: undefined,
      lockTtlMs: Math.max(climate.gapMs, 60 * settings.latencyMs),
    });
    Object.assign(mix, { rows: 2, locking: random.pick([0, 0.5]) });
    climate.faultRate = random.pick([0, 0.6, 0.6]);
    mix.async = random.pick([0, 0, 0.5]);
  },

  /** One cell takes part in every commit, and its history grows while the other cells keep their locks. */
  hub(climate, random) {
    const { mix, settings } = climate;
    Object.assign(mix, { rows: 30, locking: 0.6, async: random.pick([0, 0.5]) });
    mix.steps.lock = random.pick([0, 10, 10, 10]);
    settings.tuning = { ...settings.tuning, headWrites: random.pick([2, 2, 2, 3]) };
    const faults = { ...climate.faults, "crash-before": 30 };
    Object.assign(climate, { hasHub: true, scenes: 1, extras: 30, faults, faultRate: 0.4, onlookers: 0, filled: 1 });
    climate.aim = random.pick(["notices", "notices", "pastCommit", "pastCommit", "pastCommit"]);
    settings.checked = true;
    Object.assign(climate.actions, { audit: 0 });
    settings.lockTtlMs = Math.max(climate.gapMs / 2, 50 * settings.latencyMs);
  },

  /** Serializable transactions write one cell on the strength of others. */
  skew(climate, random) {
    const { mix } = climate;
    Object.assign(mix, { serializable: random.pick([0.7, 1]), async: 0.3 });
    Object.assign(climate, { reading: 1, onlookers: 0, filled: 0.5, faultRate: random.pick([0.1, 0.6]) });
    Object.assign(climate, { aim: random.pick([climate.aim, "anywhere"]), actions: { transaction: 1 } });
    // Two that validate at once.
    if (random.chance(0.4)) Object.assign(climate, { gapMs: 3 * climate.settings.latencyMs, extras: 4, lulls: 0 });
  },

  /** Locks are taken before the commit. */
  pessimism(climate) {
    Object.assign(climate.mix, { locking: 0.6, abandon: 0.1 });
    Object.assign(climate.mix.steps, { lock: 3, get: 4, flush: 4 });
    Object.assign(climate, { freedom: 0.4, reading: 0.3 });
  },

  /** Calls fail or come twice, clocks jump, and callers give up. */
  mishaps(climate, random) {
    const calls = {
      "lost-request": 1,
      "lost-reply": 2,
      late: 2,
      duplicate: 2,
      resent: 2,
      outage: 3,
      blackout: 2,
      "cut-off": 2,
    };
    const clients = { cancel: 3, close: 3, "crash-after": 1, "clock-ahead": 0.5, "clock-back": 0.5 };
    Object.assign(climate, { faults: vary(random, { ...calls, ...clients }, "late"), faultRate: 0.7, impatience: 0.5 });
    Object.assign(climate, { aim: random.pick([climate.aim, "anywhere"]), onlookers: 0.2 });
    climate.actions.outcome = 50;
    climate.settings.brief = random.chance(0.7);
    if (random.chance(0.25)) {
      Object.assign(climate.settings, { skewMs: random.pick([1e3, 1e8]), brief: false });
      climate.faults["crash-before"] = 5;
    }
  },

  /** A caller gives up on its commit, and someone asks what became of it. */
  doubt(climate) {
    Object.assign(climate, {
      faults: { outage: 1, blackout: 1, "cut-off": 2 },
      impatience: 1,
      onlookers: 0.2,
      lulls: 0.2,
    });
    // It gives up within a gap or two.
    climate.gapMs = 400;
    Object.assign(climate.settings, { lockTtlMs: 2400 });
    Object.assign(climate, { scenes: 3, extras: 1 });
    climate.staples.push("outcome", "outcome");
    climate.actions.outcome = 50;
  },

  /** Whatever was drawn. */
  medley() {},

  /** So few faults that a failure has to be explained by rivals. */
  calm(climate, random) {
    const { mix, settings } = climate;
    Object.assign(climate, { faultRate: random.pick([0, 0.3]), hazards: 0, impatience: 0, onlookers: 0 });
    Object.assign(settings, { roughness: 0, skewMs: undefined });
    Object.assign(mix, { abandon: random.pick([0, 0.4]), serializable: 0 });
    mix.styles.retried *= random.pick([0, 0, 1]);
  },

  collection(climate, random) {
    const { settings } = climate;
    climate.staples.push("churn", "gc");
    Object.assign(climate, { extras: random.pick([0, 0, 1]), plots: 3, scenes: 3 });
    climate.roleFaults.gc = 0.2;
    climate.mix.long = random.pick([0, 0, 0.8]);
    // Two passes that overlap.
    if (random.chance(0.15))
      Object.assign(climate, { openers: ["gc"], roleFaults: { gc: 1 }, churn: 0.1, onlookers: 0, plots: 4 });
    if (random.chance(0.05)) settings.retentionMs = settings.lockTtlMs * random.pick([0.5, 2]);
    else settings.hiddenLeases = random.chance(0.7);
    settings.echoes = random.pick([0, 1]);
  },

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
    actions.startWorker = 10;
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
  bells(climate) {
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
  },

  /** Long transactions, whose calls overlap and nest. */
  intricacy(climate, random) {
    const { mix, actions } = climate;
    const steps = { get: 3, getRow: 1, scan: 3, append: 3, put: 3, delete: 2, deleteRow: 1, lock: 3, flush: 3 };
    mix.steps = vary(
      random,
      { ...steps, savepoint: 3, overlap: 5, race: 1, wait: 1 },
      random.pick(["overlap", "append"]),
    );
    Object.assign(mix, {
      rows: random.pick([1, 2, 3]),
      columns: random.pick([1, 1, 2, 3]),
      maxSteps: random.pick([3, 6]),
    });
    Object.assign(climate, { scenes: 6, extras: 2, onlookers: 0, freedom: 1, waiting: 0.1, leadFaults: 0.5 });
    actions.audit = 5;
    if (random.chance(0.4)) Object.assign(mix, { long: 0.8 });
    climate.settings.echoes = random.pick([0, 1]);
    climate.settings.tuning = { ...climate.settings.tuning, pageRecords: random.pick([1, 2, 512]) };
  },

  recipes(climate, random) {
    const { actions } = climate;
    const recipes = [{ count: 60, readCount: 25 }, { enqueue: 80 }, { index: 80, readIndex: 15 }];
    Object.assign(actions, random.pick(recipes), { transaction: 0, audit: 0 });
    actions.startRecipe = actions.index ? 0 : random.pick([5, 30]);
    Object.assign(climate, { scenes: 2, extras: 6, onlookers: 0, filled: 0, faultRate: random.pick([0, 0.1, 0.4]) });
    climate.settings.handlerMs = climate.gapMs * random.pick([0, 5, 20]);
  },

  operations(climate, random) {
    climate.staples.push("backup");
    if (climate.watchers.length === 0) Object.assign(climate, { onlooker: "inspect", onlookers: 0.7 });
    else if (!climate.watchers.includes("bells") && random.chance(0.4))
      climate.watchers = [...new Set([...climate.watchers, "chain", "log"] as const)];
    Object.assign(climate, { scenes: Math.min(climate.scenes, 2), plots: 2 });
    climate.roleFaults.backup = 0.8;
  },

  /** Many transactions at once on few clients, so that they share batches and timestamps, and queue for cells. */
  crowds(climate, random) {
    const { mix, settings } = climate;
    Object.assign(mix, { rows: random.pick([2, 4, 20]), maxSteps: 2 });
    mix.styles.retried = random.pick([0, 6]);
    mix.steps.lock = random.pick([0, 6]);
    climate.actions.audit = 60;
    Object.assign(climate, {
      clients: random.pick(["AB", "ABCDE"]),
      scenes: 2,
      extras: 40,
      laterLulls: 0,
      lulls: 0,
      faultRate: 0.1,
    });
    climate.gapMs = settings.latencyMs * random.pick([2, 8]);
    settings.loops = 32;
  },
} satisfies Record<string, Theme>;

/** Themes that are applied together, and how often. */
const programme = {
  ambush: 5,
  "ambush skew": 3,
  "ambush doubt": 1.5,
  "ambush collection doubt": 1,
  "sleepers skew collection": 1,
  "ambush pessimism": 2.5,
  "ambush mishaps": 2,
  "ambush mishaps collection": 1,
  "ambush hub": 4,
  "ambush collection": 27,
  "sleepers collection": 7,
  "sleepers calm": 2,
  "ambush holders": 5,
  sleepers: 1.5,
  medley: 2,
  collection: 1,
  intricacy: 9,
  crowds: 3,
  "ambush observers": 5,
  "ambush observers workers": 4,
  "ambush observers removal": 5,
  "ambush collection observers": 1.5,
  "ambush collection observers workers": 1,
  observers: 0.5,
  "ambush collection observers newcomer": 1,
  "ambush bells observers operations": 1.3,
  "ambush collection bells observers backlog": 0.7,
  "ambush collection observers backlog": 1,
  "ambush observers backlog operations": 0.5,
  "ambush operations": 1,
  "ambush collection operations": 1,
  "ambush observers operations": 2,
  "observers removal operations": 0.3,
  recipes: 3.5,
  "recipes collection": 0.3,
};

/** Gives their names. */
export function applyThemes(climate: Climate, random: Random): string[] {
  const names = random.weighted(programme).split(" ") as (keyof typeof themes)[];
  for (const name of names) themes[name](climate, random);
  return names;
}
