import { drawPlan, everyMode, type Mix } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { type Action, type Fault, faultKinds, type Scenario, type Settings, type Task } from "./scenario.js";
import { drawVariation } from "./variation.js";

/** What a seed's tasks are drawn from. */
export interface Climate {
  settings: Settings;
  mix: Mix;
  clients: number;
  tasks: number;
  /** The mean time between two tasks. */
  gapMs: number;
  actions: Record<Action["kind"], number>;
  faults: Record<Fault["kind"], number>;
  /** The chance that a task has a fault, and after each that it has another. */
  faultRate: number;
  /** The chance that a fault lasts longer than a lock and a lease do. */
  longFaults: number;
}

/** An even seed varies the schedules, and an odd one is drawn afresh. `adjust` has the last word on what the tasks are drawn from. */
export function drawScenario(seed: number, adjust?: (climate: Climate) => void): Scenario {
  const random = new Random(seed);
  const climate = drawClimate(random);
  if (!adjust && seed % 2 === 0) return drawVariation(seed, random, climate.settings, () => drawFault(random, climate));
  random.pick(leanings)(climate, random);
  adjust?.(climate);
  let atMs = 0;
  const tasks = Array.from({ length: climate.tasks }, (_, index): Task => {
    atMs -= Math.log(1 - random.next()) * climate.gapMs;
    const client = "ABCDEFGH"[random.integer(0, climate.clients - 1)] as string;
    const action = drawAction(random, climate);
    const faults: Fault[] = [];
    while (random.chance(climate.faultRate)) faults.push(drawFault(random, climate));
    return { name: `T${index + 1}`, client, atMs: Math.floor(atMs), seed: random.integer(0, 2 ** 30), action, faults };
  });
  return { seed, settings: climate.settings, tasks };
}

/** Half the climates stay as drawn. */
const leanings: ((climate: Climate, random: Random) => void)[] = [
  () => {},
  () => {},
  // Toward collection: few cells that are often deleted, and faults that outlast a lease.
  (climate, random) => {
    const { mix, actions, faults, settings } = climate;
    Object.assign(mix, { rows: random.pick([2, 4, 8]), columns: 1 });
    Object.assign(mix.steps, { delete: 12, get: 4 });
    Object.assign(faults, { late: 3, duplicate: 5, outage: 3, "pause-before": 2, "pause-after": 2 });
    Object.assign(climate, { clients: 5, gapMs: settings.lockTtlMs / 8, faultRate: 0.25, longFaults: 0.7 });
    actions.gc = 20;
  },
  // Toward busy clients, whose transactions share batches and timestamps.
  (climate) => {
    const { mix, actions, settings } = climate;
    Object.assign(mix, { rows: 100, columns: 2, maxSteps: 2, long: 0.02, maxWaitMs: 20 });
    Object.assign(settings, { loops: 32, retentionMs: 600_000 });
    Object.assign(actions, { gc: 0.2, startWorker: 0, stopWorker: 0, settled: 0, ring: 0 });
    Object.assign(climate, { clients: 2, tasks: 1000, gapMs: settings.latencyMs / 2, faultRate: 0.02 });
  },
];

/** Each seed leaves out some features and faults and stresses others, which finds more than an even mix does. */
function vary<Name extends string>(random: Random, weights: Record<Name, number>, kept: Name): Record<Name, number> {
  const entries = Object.entries<number>(weights);
  const varied = entries.map(([name, weight]) => [name, weight * (name === kept ? 1 : random.pick([0, 1, 1, 3]))]);
  return Object.fromEntries(varied);
}

function drawClimate(random: Random): Climate {
  const settings = drawSettings(random);
  const observing = random.chance(0.2) ? 1 : 0;
  const everyFault = Object.fromEntries(faultKinds.map((kind) => [kind, 1])) as Climate["faults"];
  return {
    settings,
    mix: {
      rows: random.pick([2, 3, 6, 12, 24]),
      columns: random.pick([1, 1, 2, 3]),
      maxSteps: random.pick([2, 3, 3, 5]),
      styles: vary(random, everyMode.styles, "manual"),
      steps: vary(random, { ...everyMode.steps, delete: 4 }, "append"),
      serializable: random.pick([0, 0, 0.3, 1]),
      async: random.pick([0, 0.5, 0.5, 1]),
      locking: random.pick([0, 0, 0.2, 0.7]),
      longBytes: 100,
      long: random.pick([0, 0.1, 0.5]),
      maxWaitMs: settings.lockTtlMs * random.pick([0.1, 2]),
    },
    clients: random.integer(2, 5),
    tasks: random.pick([60, 150, 300]),
    gapMs: settings.latencyMs * random.pick([2, 6, 15]),
    actions: {
      transaction: 100,
      gc: random.pick([0, 2, 8]),
      outcome: 3,
      startWorker: 3 * observing,
      stopWorker: observing,
      settled: 3 * observing,
      ring: random.pick([0, 10, 60]) * observing,
    },
    faults: vary(random, { ...everyFault, "pause-before": 2, "pause-after": 2 }, "late"),
    faultRate: random.pick([0.02, 0.1, 0.2, 0.35]),
    longFaults: random.pick([0.05, 0.2, 0.5]),
  };
}

function drawSettings(random: Random): Settings {
  const ordered = random.chance(0.5);
  const lockTtlMs = random.pick([100, 200, 400]);
  return {
    ordered,
    declaredOrdered: ordered,
    latencyMs: random.pick([1, 2, 4]),
    roughness: random.pick([0, 0.05, 0.2]),
    lockTtlMs,
    retentionMs: random.pick([2 * lockTtlMs, 600_000, 600_000]),
    tuning: {
      pageRecords: random.pick([2, 5, 512, 512]),
      pageBytes: random.pick([100, 1 << 20]),
      inlineBytes: random.pick([16, 64, 2048, 2048]),
      chunkBytes: random.pick([40, 1 << 18]),
      headWrites: random.pick([2, 3, 6]),
      groupCells: random.pick([1, 2, 500, 500]),
      keptHeads: random.pick([1, 2048, 2048]),
      keptReads: random.pick([2, 50_000, 50_000]),
      asyncCells: random.pick([2, 64, 64]),
      collectionPages: random.pick([1, 8]),
    },
    loops: random.pick([1, 2, 4]),
  };
}

function drawAction(random: Random, { actions, mix, settings }: Climate): Action {
  const kind = random.weighted(actions);
  switch (kind) {
    case "transaction": {
      const timeoutMs = random.chance(0.3) ? random.pick([0.2, 1, 4]) * settings.lockTtlMs : undefined;
      return { kind, plan: { ...drawPlan(random, mix), timeoutMs } };
    }
    case "gc":
      return { kind, keepMs: random.pick([0, 0, 0, settings.lockTtlMs]) };
    case "startWorker":
      return { kind, concurrency: random.pick([1, 4]) };
    case "ring":
      return { kind, row: random.pick(["x", "x", "y"]), marks: random.chance(0.5), writes: random.chance(0.3) };
    default:
      return { kind };
  }
}

function drawFault(random: Random, { faults, longFaults, settings }: Climate): Fault {
  const longestMs = random.chance(longFaults) ? 8 * settings.lockTtlMs : 20 * settings.latencyMs;
  const ms = Math.ceil(random.next() * longestMs);
  const on = random.chance(0.5) ? random.pick(weakSpots) : undefined;
  return { kind: random.weighted(faults), ms, on, skip: random.integer(0, on ? 1 : 6), partial: random.chance(0.5) };
}

/** The calls that most of the protocol's rules are about: prewrites, commits, and above all the making of a head. */
const weakSpots = [
  /^create head/,
  /^create head/,
  /^swap head \S+ \{LOCKED/,
  /^swap head \S+ \{[^L]/,
  /^(get|scan) head/,
];
