import { everyMode, type Mix } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { type Action, type Fault, faultKinds, type Settings, type Watcher } from "./scenario.js";

/**
 * What one run's tasks are drawn from. Each run leaves out most features and faults and stresses the rest, since a bug
 * needs a few things to coincide, and everything else gets in their way.
 */
export interface Climate {
  settings: Settings;
  mix: Mix;
  /** Their names. */
  clients: string;
  tasks: number;
  /** The mean time between two tasks. */
  gapMs: number;
  actions: Partial<Record<Action["kind"], number>>;
  watchers: Watcher[];
  faults: Record<Fault["kind"], number>;
  /** The chance that a task has a fault, and after each that it has another. */
  faultRate: number;
  hazards: number;
  /** The chance that a transaction has a short timeout. */
  impatience: number;
}

export function drawClimate(random: Random): Climate {
  const settings = drawSettings(random);
  const isCalm = random.chance(0.1);
  if (!isCalm) Object.assign(settings, drawTroubles(random, settings));
  const climate: Climate = {
    settings,
    mix: drawMix(random, settings),
    clients: "ABCDEFGH".slice(0, random.pick([1, 2, 3, 4, 6, 8, 8])),
    tasks: random.pick([12, 25, 25, 50]),
    gapMs: settings.latencyMs * logUniform(random, 2, 40),
    actions: { transaction: 100, outcome: random.pick([0, 3, 15]) },
    watchers: [],
    faults: vary(random, faultWeights, random.pick(faultKinds)),
    faultRate: isCalm ? 0 : random.pick([0, 0.1, 0.25, 0.4]),
    hazards: isCalm ? 0 : random.pick([0, 1, 2, 4]),
    impatience: random.pick([0, 0, 0.3, 0.8]),
  };
  for (const [chance, add] of features) if (random.chance(chance)) add(climate, random);
  return climate;
}

/** Holding one call or one client back is what makes races, so those faults weigh most. */
const faultWeights = {
  ...(Object.fromEntries(faultKinds.map((kind) => [kind, 1])) as Climate["faults"]),
  "pause-before": 3,
  "pause-after": 3,
  "slow-request": 4,
  "slow-reply": 2,
  outage: 2,
  resent: 2,
  close: 0.5,
  "clock-ahead": 0.5,
  "clock-back": 0.5,
};

type Feature = [chance: number, add: (climate: Climate, random: Random) => void];

const features: Feature[] = [
  // Collection.
  [
    0.5,
    ({ actions, settings, mix }, random) => {
      actions.gc = random.pick([10, 25, 50]);
      settings.hiddenLeases = random.chance(0.7);
      settings.echoes = random.pick([0, 0, 0.3, 1]);
      mix.steps.delete = random.pick([2, 6, 15]);
    },
  ],
  // Observers.
  [
    0.3,
    (climate, random) => {
      const { actions, settings } = climate;
      climate.watchers = random.pick<Watcher[]>([["log"], ["log"], ["log"], ["chain"], ["bells"], ["chain", "log"]]);
      const has = (watcher: Watcher) => Number(climate.watchers.includes(watcher));
      actions.startWorker = random.pick([3, 10, 25]);
      actions.stopWorker = random.pick([0, 3, 15]);
      actions.settled = random.pick([0, 5, 25]);
      actions.failures = random.pick([0, 0, 10]);
      actions.ring = 300 * has("bells");
      actions.removeLog = random.pick([0, 0, 8, 25]) * has("log");
      actions.startWorker += actions.removeLog;
      settings.handlerFailures = random.pick([0, 0, 0.1, 0.6]);
      settings.handlerMs = settings.latencyMs * random.pick([0, 0, 10, 60]);
      settings.finalBackup = random.chance(0.15);
    },
  ],
  // Recipes.
  [
    0.08,
    ({ actions }, random) => {
      const recipes = [{ count: 60, readCount: 25 }, { enqueue: 80 }, { index: 80, readIndex: 15 }];
      Object.assign(actions, random.pick(recipes), { transaction: 5 });
      actions.startRecipe = actions.index ? 0 : random.pick([3, 15]);
    },
  ],
  [0.1, ({ actions }, random) => Object.assign(actions, { backup: random.pick([5, 20]) })],
  [0.1, ({ actions }, random) => Object.assign(actions, { inspect: random.pick([10, 40]) })],
  // Busy clients, whose transactions share batches and timestamps.
  [
    0.03,
    (climate, random) => {
      const { mix, settings } = climate;
      Object.assign(mix, { rows: random.pick([4, 40]), maxSteps: 2, maxWaitMs: 20 });
      Object.assign(climate, { clients: "AB", tasks: 120, gapMs: settings.latencyMs / 2, faultRate: 0.02 });
      settings.loops = 32;
    },
  ],
];

export function logUniform(random: Random, least: number, most: number): number {
  return least * (most / least) ** random.next();
}

function vary<Name extends string>(random: Random, weights: Record<Name, number>, kept: Name): Record<Name, number> {
  const share = random.pick([0.25, 0.5, 0.9]);
  const factorOf = (name: string) => (name === kept || random.chance(share) ? random.pick([1, 1, 4]) : 0);
  const varied = Object.entries<number>(weights).map(([name, weight]) => [name, weight * factorOf(name)]);
  return Object.fromEntries(varied);
}

function drawMix(random: Random, { lockTtlMs, latencyMs }: Settings): Mix {
  const steps = { ...everyMode.steps, get: 6, put: 5, delete: 4, lock: 3, flush: 2, wait: 3 };
  return {
    rows: random.pick([1, 2, 2, 2, 3, 3, 6]),
    columns: random.pick([1, 1, 1, 2, 3]),
    maxSteps: random.pick([2, 3, 3, 5]),
    styles: vary(random, { ...everyMode.styles, retried: 3, past: 1 }, "manual"),
    steps: vary(random, steps, random.pick(["append", "put"])),
    serializable: random.pick([0, 0, 0, 0.3, 1]),
    async: random.pick([0, 0.5, 0.5, 1]),
    locking: random.pick([0, 0, 0, 0.2, 0.7]),
    longBytes: 100,
    long: random.pick([0, 0, 0.2, 0.8]),
    maxWaitMs: random.pick([20 * latencyMs, 100 * latencyMs, 3 * lockTtlMs]),
  };
}

function drawSettings(random: Random): Settings {
  const ordered = random.chance(0.5);
  const latencyMs = random.pick([1, 2, 4]);
  const lockTtlMs = latencyMs * random.pick([25, 50, 50, 150]);
  return {
    ordered,
    declaredOrdered: ordered,
    latencyMs,
    roughness: random.pick([0, 0.05, 0.2]),
    lockTtlMs,
    retentionMs: random.pick([lockTtlMs, 600_000, Infinity, Infinity, Infinity, Infinity]),
    tuning: {
      pageRecords: random.pick([1, 2, 5, 512, 512, 512]),
      pageBytes: random.pick([100, 1 << 20]),
      inlineBytes: random.pick([16, 64, 2048, 2048]),
      chunkBytes: random.pick([40, 1 << 18]),
      headWrites: random.pick([2, 2, 3, 6]),
      groupCells: random.pick([1, 2, 500, 500]),
      keptHeads: random.pick([1, 2048, 2048]),
      keptReads: random.pick([1, 2, 50_000, 50_000]),
      asyncCells: random.pick([2, 64, 64]),
      collectionPages: random.pick([1, 8]),
    },
    loops: random.pick([1, 2, 4]),
    brief: random.chance(0.8),
  };
}

function drawTroubles(random: Random, { lockTtlMs }: Settings): Partial<Settings> {
  return {
    timeoutMs: random.chance(0.25) ? lockTtlMs * random.pick([0.3, 1, 3]) : undefined,
    skewMs: random.chance(0.1) ? lockTtlMs * random.pick([0.5, 5, 100]) : undefined,
  };
}
