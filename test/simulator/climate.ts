import type { Mix } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import type { AimName } from "./aims.js";
import {
  type Action,
  type Fault,
  faultKinds,
  type Settings,
  type Watcher,
  withCounter,
  withOnePhase,
} from "./scenario.js";

/** An audit is a snapshot that reads again and again, and churn makes garbage. */
export type Role = Action["kind"] | "audit" | "churn";

/** How much an audit reads, and when. */
export type Audit = "one" | "all" | "twice" | "late" | "often";

/**
 * What one run's tasks are drawn from. Each run leaves out most features and faults and stresses the rest, since a bug
 * needs a few things to coincide, and everything else gets in their way.
 */
export interface Climate {
  settings: Settings;
  mix: Mix;
  /** Their names. */
  clients: string;
  scenes: number;
  plots: number;
  freshCells: boolean;
  /** Beside its lead, each scene has these tasks, up to `extras` drawn from `actions`, and by this chance onlookers. */
  openers: Role[];
  staples: Role[];
  extras: number;
  onlookers: number;
  onlooker: Role;
  /** The chances that a scene's cells have values, and that a worker runs from the start. */
  filled: number;
  started: number;
  /** The clients that run workers. */
  workers: string;
  /** Every plain transaction uses the first cell, and one other. */
  hasHub: boolean;
  /** The most transactions that one client starts at once, where it would start one. */
  burst: number;
  /** The usual time between two tasks of a scene, and the chance that locks expire after the lead, or after another. */
  gapMs: number;
  lulls: number;
  laterLulls: number;
  actions: Partial<Record<Role, number>>;
  watchers: Watcher[];
  faults: Partial<Record<Fault["kind"], number>>;
  /** The chance that a task has a fault. At 0, the lead has none either. */
  faultRate: number;
  /** The same for the lead, for some roles, and for those among the openers. */
  leadFaults: number;
  roleFaults: Partial<Record<Role, number>>;
  openerFaults: Partial<Record<Role, number>>;
  /** The same for one who waits of its own accord, if that is not a quarter of `faultRate`. */
  waiterFaults?: number;
  /** Where the faults of a transaction strike, and where those of some other tasks do, if not in the usual places. */
  aim: AimName;
  aims: Partial<Record<Action["kind"], AimName[]>>;
  /** Where those of the openers strike, if that differs again. */
  openerAims: Partial<Record<Action["kind"], AimName[]>>;
  /** These tasks are not held at one call, but are slow at every one. */
  sluggish: Action["kind"][];
  hazards: number;
  /** With these, the hazards strike many kinds of call of every client, one call at a time. */
  hazardFaults?: Climate["faults"];
  hazardSites?: RegExp;
  /** The chances that a transaction has a short timeout, that it waits for other tasks, and that churn comes before a staple `gc`. */
  impatience: number;
  waiting: number;
  /** The same for others than the lead, as a share of that. */
  othersWaiting: number;
  /** The chances that one who waits has locked a cell first, and that it takes any steps before and after. */
  holding: number;
  roaming: number;
  /** The chance that it waits for a read of its own instead, and locks a cell meanwhile. */
  lagging: number;
  /** The chance that one who takes any steps wakes to take a lock. */
  grasping: number;
  /** The chance that its whole process stands still while it waits. */
  freezing: number;
  /** The chances that the lead takes two phases, and that it writes every cell. */
  leadLocks: number;
  leadSpans: number;
  /** The same for the other transactions. */
  othersSpan: number;
  /** The chance that an audit is held as it asks about a lock. */
  questions: number;
  audits: Partial<Record<Audit, number>>;
  /** The chances that a hold lasts to the end of its scene, and that a member of a burst is cancelled as it returns. */
  lasting: number;
  cancels: number;
  /** The chance that a worker runs only some of the observers. */
  partial: number;
  /** The chance that a plain transaction begins by reading other cells. */
  reading: number;
  churn: number;
  /** The chance that a transaction is drawn from all kinds of step, and not one step for each of a few cells. */
  freedom: number;
  /** The chances that churn deletes a cell, that a collector meets damage, and that a backup is restored. */
  deleting: number;
  damage: number;
  restores: number;
  /** Numbers below 1 that spread more evenly than chance does, within a run and over consecutive seeds. */
  evenly: () => number;
}

/** Turns a climate toward one part of the library, or one kind of race. */
export type Theme = (climate: Climate, random: Random) => void;

/** The clients of each plot's lead, and those that look on. */
export const leads = "LMNO";
export const onlookers = "PQR";

/** Holding one call or one client back is what makes races, so those faults weigh most. */
const faultWeights = {
  ...(Object.fromEntries(faultKinds.map((kind) => [kind, 0.3])) as Record<Fault["kind"], number>),
  "slow-request": 5,
  crawl: 2,
  "pause-before": 5,
  "pause-after": 1,
  "slow-reply": 1,
  "crash-before": 1.5,
  outage: 3,
  blackout: 2,
  resent: 1,
  "clock-ahead": 0.2,
  "clock-back": 0.2,
};

/** Small transactions over two or three cells, mostly one after another, of which many are held up. */
export function drawClimate(random: Random, seed: number): Climate {
  let drawn = 0;
  const gapMs = random.pick([30, 30, 60]);
  // Mostly a task is over long before the next one starts.
  const settings = drawSettings(random, gapMs / (random.chance(0.06) ? 10 : 200), gapMs);
  return {
    settings,
    mix: drawMix(random, gapMs),
    clients: "ABCDEF",
    scenes: 6,
    plots: 1,
    freshCells: random.chance(0.85),
    onlooker: "audit",
    filled: 0.65,
    started: 0.5,
    workers: "VW",
    hasHub: false,
    burst: 1,
    openers: [],
    staples: [],
    extras: random.pick([2, 3, 4]),
    onlookers: random.pick([0, 1]),
    gapMs,
    lulls: 0.4,
    laterLulls: 0.06,
    actions: { transaction: 100, audit: random.pick([20, 50]), glance: 12, outcome: random.pick([0, 0, 10]) },
    watchers: [],
    faults: vary(random, faultWeights, random.pick(["slow-request", "pause-before"])),
    faultRate: random.pick([0.1, 0.1, 0.4, 0.8]),
    leadFaults: 0.95,
    roleFaults: { churn: 0, settled: 0.8 },
    openerFaults: {},
    aim: "anywhere",
    aims: {},
    openerAims: {},
    sluggish: [],
    hazards: random.chance(0.3) ? 2 : 0,
    impatience: random.pick([0, 0, 0, 0.5]),
    waiting: random.pick([0, 0.1, 0.7]),
    othersWaiting: 0.5,
    holding: 0.15,
    roaming: 0.45,
    grasping: 0,
    freezing: 0.4,
    lagging: 0.3,
    leadLocks: 0,
    leadSpans: 0,
    othersSpan: 0,
    questions: 0.35,
    audits: { one: 3, all: 2, twice: 2, late: 1, often: 1 },
    lasting: 0.55,
    cancels: 0,
    partial: 0.1,
    reading: 0,
    churn: random.pick([0.6, 0.9]),
    freedom: random.pick([0, 0, 0.1, 0.5]),
    deleting: 0.55,
    damage: 0,
    restores: 0.4,
    evenly: () => (seed * Math.SQRT2 + drawn++ * Math.sqrt(3)) % 1,
  };
}

/** Leaves some out, and stresses others. */
export function vary<Name extends string>(random: Random, weights: Record<Name, number>, kept: Name) {
  const share = random.pick([0.4, 0.7]);
  const factorOf = (name: string) => (name === kept || random.chance(share) ? random.pick([1, 1, 3]) : 0);
  const varied = Object.entries<number>(weights).map(([name, weight]) => [name, weight * factorOf(name)]);
  return Object.fromEntries(varied) as Record<Name, number>;
}

function drawMix(random: Random, gapMs: number): Mix {
  const plain = { get: 4, scan: 1, append: 8, put: 5, delete: 3, lock: 2, flush: 1 };
  const rare = { getRow: 0.2, deleteRow: 0.2, savepoint: 0, overlap: 0, race: 0, wait: 0 };
  return {
    rows: random.pick([2, 3]),
    columns: 1,
    maxSteps: random.pick([2, 3, 3, 4]),
    styles: vary(random, { manual: 6, retried: 2, snapshot: 0.3, past: 0.1 }, "manual"),
    steps: vary(random, { ...plain, ...rare }, random.pick(["append", "put"])),
    serializable: random.chance(0.2) ? random.pick([0.5, 1]) : 0,
    async: random.pick([0, 0.5, 1]),
    twoPhase: random.pick([0, 0.3, 0.7]),
    locking: random.pick([0, 0, 0, 0, 0.7]),
    abandon: random.pick([0, 0, 0.05, 0.3]),
    longBytes: 100,
    long: random.pick([0, 0, 0.5]),
    maxWaitMs: 4 * gapMs,
  };
}

function drawSettings(random: Random, latencyMs: number, gapMs: number): Settings {
  const ordered = random.chance(0.58);
  const brief = random.chance(0.9);
  const checked = random.chance(0.15);
  const lockTtlMs = Math.max(gapMs * random.pick([2, 8, 8]), 50 * latencyMs);
  return {
    ordered,
    declaredOrdered: ordered,
    optional: random.pick(ordered ? [[], [], withCounter, withOnePhase, withOnePhase] : [[], [], withCounter]),
    latencyMs,
    roughness: random.pick([0, 0, 0.05, 0.2]),
    lockTtlMs,
    retentionMs: Infinity,
    tuning: {
      pageRecords: random.chance(0.2) ? random.integer(1, 3) : 512,
      pageBytes: random.pick([100, 1 << 20]),
      inlineBytes: random.pick([16, 64, 64, 2048]),
      chunkBytes: random.pick([40, 1 << 18]),
      headWrites: random.pick([2, 2, 2, 3, 6]),
      groupCells: random.pick([1, 2, 500, 500, 500]),
      keptHeads: random.pick([1, 2048, 2048]),
      keptReads: random.pick([1, 2, 50_000, 50_000]),
      asyncCells: random.pick([2, 64, 64, 64]),
      collectionPages: random.pick([1, 8]),
    },
    lag: random.pick([1, 4, 4, 4]),
    loops: 4,
    brief,
    lastTuning: (!brief || checked) && random.chance(0.6) ? { pageRecords: random.integer(1, 3) } : undefined,
    checked,
    skewMs: random.chance(0.03) ? lockTtlMs * random.pick([0.5, 5]) : undefined,
  };
}
