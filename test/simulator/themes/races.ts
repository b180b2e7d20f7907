import { type Role, type Theme, vary } from "../climate.js";
import { withCounter } from "../scenario.js";

/** Kinds of race between transactions. */
export const races = {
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
    // An async commit takes no lock beforehand.
    if (climate.aim === "notices" && mix.async)
      Object.assign(mix, { async: 1, locking: 0, steps: { ...mix.steps, lock: 0 } });
    Object.assign(climate.actions, { audit: 0 });
    settings.lockTtlMs = Math.max(climate.gapMs / 2, 50 * settings.latencyMs);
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
      full: 1,
      "read-only": 1,
    };
    const clients = { cancel: 3, close: 3, "crash-after": 1, "clock-ahead": 0.5, "clock-back": 0.5 };
    Object.assign(climate, { faults: vary(random, { ...calls, ...clients }, "late"), faultRate: 0.7, impatience: 0.5 });
    Object.assign(climate, { aim: random.pick([climate.aim, "anywhere"]), onlookers: 0.2 });
    climate.actions.outcome = 50;
    climate.settings.brief = random.chance(0.7);
  },

  /** Single calls are lost out of their batches, wherever they are made, so that whatever does not wait for them overtakes them. */
  losses(climate) {
    Object.assign(climate, { hazards: 2, hazardFaults: { "lost-request": 1 }, faultRate: 0.05, leadFaults: 0.3 });
    Object.assign(climate.settings, { ordered: false, declaredOrdered: false, optional: withCounter });
  },

  /** Any task of the other themes is held at any one of its calls, while the rest of the scene goes by. It comes last. */
  overlaps(climate, random) {
    const drawn = Object.entries(climate.actions).flatMap(([role, weight]) => (weight > 0 ? (role as Role) : []));
    const roles = [...new Set([...drawn, ...climate.staples, ...climate.openers])];
    const held = random.pick(roles.filter((role) => !["audit", "churn", "glance", "transaction"].includes(role)));
    climate.openers = [...climate.openers.filter((role) => role !== held), held];
    Object.assign(climate, { openerFaults: { [held]: 1 }, openerAims: { [held]: ["anyCall"] }, roleFaults: {} });
    Object.assign(climate, { faults: { "slow-request": 3, "slow-reply": 1 }, faultRate: 0.02, leadFaults: 0.2 });
    Object.assign(climate, { lasting: 0.9, lulls: 0, laterLulls: 0, onlookers: 0 });
  },

  /** Clocks are far apart, and owners die. */
  clocks(climate) {
    Object.assign(climate.settings, { skewMs: 1e8, brief: false });
    Object.assign(climate, { scenes: 4, extras: 1, onlookers: 0, faults: { ...climate.faults, "crash-before": 20 } });
  },

  /** An async commit of several cells stops, mostly once it may have been acknowledged, and others complete it. */
  orphans(climate, random) {
    Object.assign(climate.mix, { rows: random.pick([3, 4]), async: 1 });
    Object.assign(climate, { leadSpans: 0.7, actions: { transaction: 30, audit: 100 }, extras: 3, lulls: 0.1 });
    Object.assign(climate, { aim: random.pick(["commitPoint", "writes"]), onlookers: 1 });
    climate.faults = { "crash-before": 3, "slow-request": 3, "pause-before": 1, "slow-reply": 1 };
    // Others wait this long for the owner.
    climate.gapMs = 100;
    Object.assign(climate.settings, { lockTtlMs: random.pick([100, 800]), raised: random.chance(0.15) });
  },

  /** Several async owners die with some of their locks placed, each in the other's way. It comes after `orphans`. */
  wrecks(climate) {
    Object.assign(climate, { faults: { "crash-before": 1 }, faultRate: 0.9, aim: "halfLocked", leadSpans: 1 });
    Object.assign(climate, {
      actions: { transaction: 1 },
      othersSpan: 1,
      extras: 2,
      onlookers: 0,
      lulls: 0,
      laterLulls: 0,
    });
    Object.assign(climate.mix, { rows: 2, styles: { manual: 1 } });
    climate.settings.lockTtlMs = 800;
  },

  /** Each reader finishes only the one lock that it meets, so the others stay. */
  piecemeal(climate) {
    climate.mix.rows = Math.max(climate.mix.rows, 3);
    Object.assign(climate, { audits: { one: 1 }, actions: { transaction: 1e-3, audit: 1 }, leadSpans: 1, extras: 4 });
    Object.assign(climate, {
      faults: { "crash-before": 1 },
      aim: climate.mix.async < 1 ? "pastCommit" : "commitPoint",
      faultRate: 0.3,
      lulls: 0,
      laterLulls: 0,
    });
    climate.mix.styles = { ...climate.mix.styles, retried: 0 };
    Object.assign(climate, { lasting: 0.85, questions: 0.8 });
    climate.settings.lockTtlMs = 3000;
  },

  /** Nothing fails, but what is held stays held while all the rest of its scene goes by. */
  stalls(climate) {
    Object.assign(climate, { faults: { "slow-request": 1 }, lasting: 0.9, impatience: 0, lulls: 0.1, filled: 0.8 });
  },

  /** Async owners die once their locks are in place, and others do all that was left to do. */
  deaths(climate) {
    Object.assign(climate, { faults: { "crash-before": 1 }, aim: "hints", leadFaults: 1, waiting: 0 });
    Object.assign(climate.aims, { lend: ["hints"], writeRows: ["commitPoint"] });
    Object.assign(climate.mix, { async: 1, serializable: 0 });
    // Heads then fill, and spill.
    if (climate.actions.transaction && climate.watchers.length === 0)
      Object.assign(climate, { freshCells: false, onlookers: 0, extras: 1 });
  },

  /** An async owner dies once it may have acknowledged, and nobody comes by before the scene's own tasks do. */
  untouched(climate) {
    Object.assign(climate, { faults: { "crash-before": 1 }, aim: "commitPoint", aims: { writeRows: ["commitPoint"] } });
    Object.assign(climate, {
      extras: 0,
      onlookers: 0,
      openers: [],
      faultRate: 0.05,
      roleFaults: {},
      restores: 0,
      started: 0,
      waiting: 0,
    });
    Object.assign(climate.mix, { async: 1, serializable: 0 });
  },

  /** Members are cancelled as they hand over their writes, or as their group commits. It comes after `bursts`. */
  cancels(climate) {
    Object.assign(climate, {
      cancels: 0.3,
      leadFaults: 0.6,
      faults: { cancel: 1 },
      impatience: 0,
      onlookers: 0,
      extras: 0,
      scenes: 8,
      lulls: 0,
      filled: 0,
    });
  },

  /** A caller gives up on its commit, and someone asks what became of it. */
  doubt(climate) {
    Object.assign(climate, {
      faults: { outage: 3, blackout: 1, "cut-off": 2, "read-only": 1 },
      impatience: 1,
      onlookers: 0.2,
      lulls: 0.2,
      aim: "commitPoint",
      plots: 2,
      leadSpans: 0.5,
    });
    // It gives up within a gap or two.
    climate.gapMs = 400;
    Object.assign(climate.settings, { lockTtlMs: 2400 });
    Object.assign(climate, { scenes: 3, extras: 1 });
    climate.staples.push("outcome", "outcome");
    climate.actions.outcome = 50;
  },

  /** A client starts several transactions on one cell at once, so that they form groups. */
  bursts(climate, random) {
    const { mix, settings } = climate;
    Object.assign(mix, {
      rows: 3,
      async: 0.1,
      twoPhase: random.pick([0, 0, 0.2]),
      serializable: climate.reading ? random.pick([0, 0, 0.5]) : random.pick([0, 0.5, 1]),
    });
    Object.assign(climate, { burst: random.pick([4, 7]), scenes: Math.min(climate.scenes, 3), onlookers: 0.2 });
    if (random.chance(0.35) && climate.impatience < 1) climate.faults = { cancel: 3, "slow-request": 1 };
    climate.extras = Math.min(climate.extras, 2);
    // Members give up only after a second.
    if (climate.impatience === 1) climate.gapMs = 1000;
    settings.loops = 32;
    // On a slower link, the queue for one cell could honestly outlast a timeout.
    settings.latencyMs = Math.min(settings.latencyMs, 6);
  },

  /** So few faults that a failure has to be explained by rivals. */
  calm(climate, random) {
    const { mix, settings } = climate;
    Object.assign(climate, { faultRate: random.pick([0, 0.3]), hazards: 0, impatience: 0, onlookers: 0 });
    Object.assign(settings, { roughness: 0, skewMs: undefined });
    Object.assign(mix, { abandon: random.pick([0, 0.4]), serializable: 0 });
    mix.styles.retried *= random.pick([0, 0, 1]);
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
