import type { Theme } from "../climate.js";
import { withCounter, withOnePhase } from "../scenario.js";

/** Transactions that wait of their own accord. */
export const waiting = {
  /** A transaction waits between its steps while others go on. */
  sleepers(climate, random) {
    const { mix } = climate;
    Object.assign(mix, { rows: 2, locking: random.pick([0, 0.7]) });
    // Only these may get their names later than their snapshots.
    mix.styles.retried = random.pick([2, 12]);
    Object.assign(mix.steps, { get: 6, lock: random.pick([0, 4]) });
    Object.assign(climate, { waiting: 1, faultRate: random.pick([0.1, 0.1, 0.6]), extras: 2, hazards: 0 });
  },

  /** Sleepers have no name until they wake, and so no lock or lease under one. It comes after `collection`. */
  nameless(climate, random) {
    const optional = random.pick([withCounter, withOnePhase]);
    Object.assign(climate.settings, { ordered: true, declaredOrdered: true, optional, hiddenLeases: true });
    Object.assign(climate, { roaming: 0.3, holding: 0, othersWaiting: 0, onlookers: 0, churn: 0.5, lasting: 0.9 });
    Object.assign(climate.mix, { styles: { retried: 1 }, async: 0, locking: 0 });
  },

  /** A sleeper wakes to lock what others have changed, and so meets its conflict in its function. */
  grasping(climate) {
    Object.assign(climate, { roaming: 1, holding: 0, grasping: 1, othersWaiting: 0, onlookers: 0, waiterFaults: 0 });
    Object.assign(climate, { faultRate: 0.01, lasting: 0.9, filled: 1, churn: 1, deleting: 0.5, lulls: 0 });
    Object.assign(climate.mix, { styles: { retried: 3, manual: 1 }, serializable: 0.5 });
    if (climate.staples.includes("gc")) climate.settings.hiddenLeases = true;
    else climate.staples.push("churn");
  },

  /** A read is on its way while a locking read moves the snapshot. It comes after `sleepers`. */
  refreshes(climate) {
    Object.assign(climate, { roaming: 0.4, holding: 0, lagging: 1, othersWaiting: 0, onlookers: 0, leadSpans: 0 });
    Object.assign(climate, {
      actions: { churn: 1, transaction: 0.3 },
      churn: 1,
      deleting: 0.2,
      lasting: 0.9,
      lulls: 0,
    });
    Object.assign(climate.mix.steps, { lock: 4 });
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

  /** A holder stands still until others have rolled it back, and then goes on. It comes after `holders`. */
  absentees(climate, random) {
    Object.assign(climate, { roaming: 1, freezing: 1, othersWaiting: 0, waiterFaults: 0, faultRate: 0.02, extras: 1 });
    Object.assign(climate, { lulls: 1, lasting: 1, staples: ["churn"], churn: 1, deleting: 0.3, impatience: 0 });
    // Or only its heartbeat does, which then cannot be the first to find out.
    if (random.chance(0.6))
      Object.assign(climate, { freezing: 0, waiterFaults: 1, aim: "heartbeats", faults: { "slow-request": 1 } });
  },

  /** Others die as they give way to a holder, and what they leave is rolled back. It comes after `holders`. */
  queues(climate) {
    Object.assign(climate, { roaming: 0, othersWaiting: 0, waiterFaults: 0, faultRate: 0.7, aim: "commitPoint" });
    Object.assign(climate, {
      faults: { "crash-before": 1 },
      actions: { transaction: 1 },
      impatience: 0,
      scenes: 4,
      lasting: 0.9,
    });
    Object.assign(climate, { othersSpan: 0.8, extras: 3 });
    Object.assign(climate.mix, { async: 0, locking: 0, styles: { manual: 1 } });
  },

  /** A sleeper dies as it commits what it has slept on, and others find it half done. It comes after `sleepers`. */
  wakers(climate) {
    Object.assign(climate, { roaming: 0, holding: 0, freedom: 0, waiterFaults: 0.9, aim: "commitPoint", onlookers: 0 });
    Object.assign(climate.mix, { async: 0.8, serializable: 0, locking: 0, styles: { manual: 1 } });
    climate.mix.steps.lock = 0;
    climate.faults = { "crash-before": 3, "crash-after": 1 };
  },
} satisfies Record<string, Theme>;
