import type { Random } from "../checker/random.js";
import { type Climate, vary } from "./climate.js";
import type { Watcher } from "./scenario.js";

type Theme = (climate: Climate, random: Random) => void;

/** Each turns a climate toward one part of the library. */
const themes = {
  commits() {},

  /** So few faults that a failure has to be explained by rivals. */
  calm(climate, random) {
    const { mix, settings } = climate;
    Object.assign(climate, { faultRate: random.pick([0, 0.2]), hazards: 0, impatience: 0, waiting: 0.5 });
    Object.assign(settings, { roughness: 0, skewMs: undefined });
    Object.assign(mix, { locking: random.pick([0, 0.5]), abandon: random.pick([0, 0.4]), serializable: 0 });
    mix.steps.lock = 4;
    mix.styles.retried *= random.pick([0, 0, 1]);
  },

  collection(climate, random) {
    const { settings, mix } = climate;
    if (random.chance(0.15)) Object.assign(climate, { openers: ["gc"], faultRate: 0.9, churn: 0.2 });
    climate.staples.push("churn", "gc");
    climate.extras = random.pick([0, 1, 2]);
    mix.steps.delete = random.pick([1, 3, 6]);
    settings.hiddenLeases = random.chance(0.75);
    settings.echoes = random.pick([0, 0, 1]);
    if (random.chance(0.1)) settings.retentionMs = settings.lockTtlMs * random.pick([1, 4]);
  },

  observers(climate, random) {
    const { actions, settings, mix } = climate;
    climate.watchers = random.pick<Watcher[]>([
      ["log"],
      ["log"],
      ["log"],
      ["log"],
      ["chain"],
      ["bells"],
      ["chain", "log"],
    ]);
    const has = (watcher: Watcher) => Number(climate.watchers.includes(watcher));
    Object.assign(climate, {
      scenes: random.pick([1, 2, 3]),
      extras: 2,
      onlookers: 0,
      hazards: random.pick([0, 0, 0, 2]),
    });
    mix.serializable /= 4;
    climate.staples.push(has("chain") ? "settled" : random.pick(["startWorker", "startWorker", "settled"]));
    if (random.chance(0.4)) climate.openers.push("startWorker");
    slowDown(climate, 250 / climate.gapMs);
    actions.audit = 0;
    actions.stopWorker = random.pick([0, 5, 20]);
    actions.settled = random.pick([0, 10, 40]);
    actions.failures = random.pick([0, 0, 10]);
    actions.ring = 300 * has("bells");
    actions.removeLog = random.pick([0, 0, 0, 20]) * has("log");
    actions.startWorker = random.pick([5, 30]) + actions.removeLog;
    settings.handlerFailures = random.pick([0, 0, 0, 0.6]);
    settings.handlerMs = climate.gapMs * random.pick([0, 2]);
    settings.finalBackup = random.chance(0.1);
    if (random.chance(0.4)) settings.timeoutMs = climate.gapMs * random.pick([0.3, 1]);
  },

  /** Long transactions, whose calls overlap and nest. */
  intricacy(climate, random) {
    const { mix, actions } = climate;
    const steps = { get: 4, getRow: 1, scan: 3, append: 4, put: 3, delete: 2, deleteRow: 1, lock: 3, flush: 3 };
    mix.steps = vary(random, { ...steps, savepoint: 3, overlap: 9, race: 1, wait: 1 }, "append");
    Object.assign(mix, {
      rows: random.pick([1, 2, 3]),
      columns: random.pick([1, 1, 2, 3]),
      maxSteps: random.pick([3, 6]),
    });
    Object.assign(climate, { scenes: 3, extras: 2, onlookers: 0, freedom: 1, waiting: 0.1 });
    actions.audit = 5;
  },

  recipes(climate, random) {
    const { actions } = climate;
    const recipes = [{ count: 60, readCount: 25 }, { enqueue: 80 }, { index: 80, readIndex: 15 }];
    Object.assign(actions, random.pick(recipes), { transaction: 0, audit: 0 });
    actions.startRecipe = actions.index ? 0 : random.pick([3, 15]);
    Object.assign(climate, { scenes: 2, extras: 8, onlookers: 0 });
  },

  operations({ actions }, random) {
    Object.assign(actions, random.pick([{ backup: 25 }, { backup: 25 }, { inspect: 50 }]));
  },

  /** Many transactions at once on few clients, so that they share batches and timestamps, and queue for cells. */
  crowds(climate, random) {
    const { mix, settings } = climate;
    Object.assign(mix, { rows: random.pick([2, 4, 20]), maxSteps: 2 });
    mix.styles.retried = 6;
    Object.assign(climate, {
      clients: "AB",
      scenes: 1,
      extras: 60,
      gapMs: 2 * settings.latencyMs,
      lulls: 0,
      faultRate: 0.05,
    });
    settings.loops = 32;
  },
} satisfies Record<string, Theme>;

/** An idle worker looks for work every few hundred milliseconds, which must be about as long as a task takes. */
function slowDown(climate: Climate, factor: number): void {
  climate.gapMs *= factor;
  climate.settings.latencyMs *= factor;
  climate.settings.lockTtlMs *= factor;
}

const weights: Record<keyof typeof themes, number> = {
  commits: 22,
  calm: 7,
  collection: 40,
  observers: 16,
  intricacy: 8,
  recipes: 2,
  operations: 3,
  crowds: 2,
};

/** Mostly one theme, and now and then another on top. Gives their names. */
export function applyThemes(climate: Climate, random: Random): string[] {
  const names = [(process.env.THEME as "calm") ?? random.weighted(weights)];
  const isAdded = (name: string) => random.chance(name === "operations" || name === "observers" ? 0.5 : 0.08);
  if (isAdded(names[0])) names.push(random.pick(["collection", "collection", "observers", "operations"]));
  const chosen = [...new Set(names)];
  for (const name of chosen) themes[name](climate, random);
  return chosen;
}
