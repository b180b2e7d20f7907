import { type Theme, vary } from "../climate.js";
import { withOnePhase } from "../scenario.js";

const plainSteps = { get: 2, getRow: 1, scan: 3, append: 3, put: 3, delete: 1, deleteRow: 1, lock: 2, flush: 2 };
const everyStep = { ...plainSteps, savepoint: 3, overlap: 6, race: 1, wait: 0.5 };

/** Parts of the library. */
export const features = {
  /** Serializable transactions write one cell on the strength of others. */
  skew(climate, random) {
    const { mix } = climate;
    Object.assign(mix, { serializable: random.pick([0.7, 1]), async: 0.3 });
    Object.assign(climate, {
      reading: 1,
      onlookers: random.pick([0, 0, 1]),
      filled: 0.5,
      faultRate: random.pick([0.1, 0.6]),
    });
    Object.assign(climate, { aim: random.pick(["locks", "commitPoint", "anywhere"]), actions: { transaction: 1 } });
    if (random.chance(0.4)) climate.settings.tuning = { ...climate.settings.tuning, pageRecords: 1, keptReads: 1 };
  },

  /** One validates while another has its locks and its timestamp. It comes after `skew`. */
  crossing(climate) {
    Object.assign(climate, { aims: { transaction: ["locks", "commitPoint"] }, faults: { "slow-request": 1 } });
    Object.assign(climate, { faultRate: 0.9, filled: 0.2, onlookers: 0, lulls: 0, laterLulls: 0, impatience: 0 });
    Object.assign(climate.mix, { rows: 3, twoPhase: 1, async: 0, serializable: 1 });
  },

  /** Several commit at once, and validate against each other. It comes after `skew`. */
  duels(climate) {
    Object.assign(climate, { gapMs: 3 * climate.settings.latencyMs, extras: 4, lulls: 0, onlookers: 0 });
  },

  /** Locks are taken before the commit. */
  pessimism(climate) {
    Object.assign(climate.mix, { locking: 0.6, abandon: 0.1 });
    Object.assign(climate.mix.steps, { lock: 3, get: 4, flush: 4 });
    Object.assign(climate, { freedom: 0.4, reading: 0.3 });
  },

  /** Most commits take one phase, and the others leave locks and fences in their way. */
  onePhase(climate, random) {
    const { mix, settings } = climate;
    Object.assign(settings, { ordered: true, declaredOrdered: true, optional: withOnePhase });
    Object.assign(mix, { async: random.pick([0, 0, 0.2]), twoPhase: random.pick([0, 0.4, 0.6]) });
    // A transaction that has forgotten what exactly it read takes two.
    if (random.chance(0.85)) settings.tuning = { ...settings.tuning, keptReads: 50_000, keptHeads: 2048 };
    mix.styles.retried = random.pick([1, 5, 15]);
    if (random.chance(0.5)) Object.assign(climate.faults, { resent: 10, "crash-after": 5, late: 2, duplicate: 1 });
  },

  /** Commits in one phase rest on cells that a commit in two phases has locked. It comes after `onePhase`. */
  mixed(climate) {
    Object.assign(climate, { leadLocks: 1, aim: "commitPoint", onlookers: 0, lulls: 0 });
    Object.assign(climate.mix, { twoPhase: 0, async: 0, rows: 3 });
  },

  /** Whatever was drawn. */
  medley() {},

  /** Long transactions, whose calls overlap and nest. */
  intricacy(climate, random) {
    const { mix, actions } = climate;
    mix.steps = vary(random, everyStep, random.pick(["overlap", "append"]));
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

  /** Nothing gets in a transaction's way, so that many can be tried. */
  solo(climate, random) {
    climate.mix.steps = everyStep;
    Object.assign(climate.mix, { rows: random.pick([1, 2]), columns: 2, maxSteps: 4, long: random.pick([0, 0.7]) });
    climate.settings.tuning = { ...climate.settings.tuning, inlineBytes: 64 };
    Object.assign(climate, { clients: "A", scenes: 2, extras: 30, faultRate: 0, hazards: 0, lulls: 0, laterLulls: 0 });
    Object.assign(climate, { filled: 1, waiting: 0, impatience: 0, gapMs: 200 });
    Object.assign(climate.settings, { lockTtlMs: 60_000, echoes: 0 });
    Object.assign(climate.mix, { styles: { retried: 1 }, maxWaitMs: 20 });
    climate.actions.audit = 0;
  },

  /** No race, but models of all that one client can do, and damage. */
  islands(climate) {
    Object.assign(climate, { actions: { island: 1 }, scenes: 8, extras: 0, filled: 0, onlookers: 0, lulls: 0 });
    Object.assign(climate, { faultRate: 0, hazards: 0 });
    Object.assign(climate.settings, { brief: true, echoes: 0, hiddenLeases: false });
  },

  /** Live queries of whatever the other themes write. */
  watching(climate, random) {
    climate.openers.push("watch", "watch");
    climate.actions.watch = 15;
    climate.roleFaults.watch = 0.6;
    Object.assign(climate, { scenes: 2, onlookers: 0 });
    climate.faults = { outage: 3, blackout: 3, "slow-request": 3, "crash-before": 1 };
    if (random.chance(0.4)) {
      Object.assign(climate.mix, { rows: 4, steps: { ...climate.mix.steps, delete: 4 } });
      climate.settings.tuning = { ...climate.settings.tuning, pageRecords: random.integer(1, 2) };
      climate.filled = 0.2;
    }
    // Tasks then come between two looks for a sign of change.
    if (random.chance(0.6)) climate.gapMs = 300;
    climate.settings.lockTtlMs = Math.max(climate.settings.lockTtlMs, 900);
  },

  recipes(climate, random) {
    const { actions } = climate;
    const recipes = [{ count: 60, readCount: 25 }, { enqueue: 80 }, { index: 80, readIndex: 15 }];
    Object.assign(actions, random.pick(recipes), { transaction: 0, audit: 0 });
    actions.startRecipe = actions.index ? 0 : random.pick([5, 30]);
    if (actions.enqueue && random.chance(0.6))
      Object.assign(climate, { started: 1, openers: ["enqueue", "startRecipe", "enqueue", "startRecipe"] });
    Object.assign(climate, { scenes: 2, extras: 6, onlookers: 0, filled: 0, faultRate: random.pick([0, 0.1, 0.4]) });
    climate.settings.handlerMs = climate.gapMs * (climate.started === 1 ? 20 : random.pick([0, 5, 20]));
  },

  /** The tables are on other stores from the start. */
  several({ settings }, random) {
    const maps = [{ lists: "a" }, { "*": "a" }, { lists: "a", "*": "b" }, { mirror: "a", log: "b" }];
    settings.place = random.pick<Record<string, string>>(maps);
  },

  /** An ordered home, whose timestamps may overtake the calls to another store, or fall behind them. */
  overtaking(climate) {
    Object.assign(climate.settings, { ordered: true, declaredOrdered: true, optional: [], place: { lists: "a" } });
    // No renewal of a lease brings the client news from home.
    climate.settings.lockTtlMs = 5000;
    Object.assign(climate, { lasting: 0.9, reading: 0.6, laterLulls: 0, waiterFaults: 0 });
    Object.assign(climate.mix.styles, { manual: 1, retried: 5 });
    Object.assign(climate, { aim: "order", onlookers: 0.4, lulls: 0, faults: { "slow-request": 1 } });
  },

  /** Each scene has a table that is placed while others write it, and some clients keep their old maps. */
  placing(climate, random) {
    climate.settings.placing = true;
    Object.assign(climate.mix, { async: random.pick([0.2, 0.8]), rows: 1 });
    Object.assign(climate, {
      actions: { pair: 5, place: 3, readPairs: 3 },
      staples: ["place", "pair", "readPairs", "readPairs"],
    });
    Object.assign(climate.faults, { "pause-after": 5, "crash-after": 3 });
    Object.assign(climate, { scenes: 4, extras: 2, onlookers: 0, filled: 0, freshCells: true, laterLulls: 0.3 });
    Object.assign(climate, { clients: "ABC", roleFaults: { pair: 0.8, place: 0.4, readPairs: 0.1 } });
    if (random.chance(0.45)) return;
    const isAsync = random.chance(0.6);
    climate.mix.async = Number(isAsync);
    // The table is placed first, so that old maps and new ones meet each other's locks.
    Object.assign(climate, { openers: ["place"], staples: ["readPairs", "pair", "readPairs"], actions: { pair: 1 } });
    Object.assign(climate, { extras: 1, roleFaults: { pair: 0.9, place: 0, readPairs: 0 }, lulls: 0.8, scenes: 4 });
    Object.assign(climate, {
      aims: { pair: [isAsync ? "commitPoint" : "pastCommit"] },
      faults: { "crash-before": 4, "slow-request": 1 },
    });
  },

  /** Backups of observers at rest are restored. It comes after `backlog`. */
  restores(climate) {
    Object.assign(climate, { staples: ["backup"], restores: 1, scenes: 2, plots: 1, extras: 0, leadFaults: 0 });
    Object.assign(climate, {
      roleFaults: { backup: 0.8 },
      aims: { backup: ["restore"] },
      filled: 1,
      watchers: ["log"],
    });
    Object.assign(climate.settings, { lockTtlMs: 10_000, finalBackup: false });
  },

  operations(climate, random) {
    // A new version has then yet to clear its output.
    if (climate.settings.rebuilds)
      Object.assign(climate, { openers: ["startWorker"], staples: ["removeLog"], openerFaults: {} });
    climate.staples.push("backup");
    if (climate.watchers.length === 0) Object.assign(climate, { onlooker: "inspect", onlookers: 0.7 });
    else if (!climate.watchers.includes("bells") && random.chance(0.4))
      climate.watchers = [...new Set([...climate.watchers, "chain", "log"] as const)];
    Object.assign(climate, { scenes: Math.min(climate.scenes, 2), plots: 2 });
    climate.roleFaults.backup = 0.8;
    if (climate.watchers.length > 0 || climate.actions.writeRows) climate.restores = 0.9;
  },
} satisfies Record<string, Theme>;
