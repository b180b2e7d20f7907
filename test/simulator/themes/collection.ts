import type { Theme } from "../climate.js";
import { withCounter } from "../scenario.js";

/** Collection and burial. The others go after one of the first two. */
export const collection = {
  collection(climate, random) {
    const { settings } = climate;
    climate.staples.push("churn", "gc");
    Object.assign(climate, { extras: random.pick([0, 0, 1]), plots: 3, scenes: 3 });
    climate.roleFaults.gc = 0.2;
    climate.mix.long = random.pick([0, 0.8]);
    if (random.chance(0.05)) settings.retentionMs = settings.lockTtlMs * random.pick([0.5, 2]);
    else settings.hiddenLeases = random.chance(0.65);
    settings.echoes = random.pick([0, 1]);
  },

  /** Deleted cells go to their graves at once, behind the backs of those who still need them. */
  burial(climate, random) {
    const { settings, mix, staples } = climate;
    staples.push("churn", ...(random.chance(0.3) ? (["churn", "gc"] as const) : []));
    Object.assign(climate, { extras: random.pick([0, 1, 2]), plots: 3, scenes: 3, churn: 1 });
    Object.assign(settings, { retentionMs: 1e6, hiddenLeases: random.chance(0.9), echoes: random.pick([0, 1]) });
    Object.assign(settings.tuning, { deadCells: 1, burialDelayMs: climate.gapMs / random.pick([4, 10]) });
    mix.long = random.pick([0, 0.8]);
    mix.steps.delete *= random.pick([1, 3]);
    mix.styles.past = random.pick([0, 1]);
  },

  /** Cells are made, deleted and removed, and late copies of the calls that made them then put their locks back. */
  ghosts(climate, random) {
    Object.assign(climate, { filled: 0, deleting: 1, churn: 1, onlookers: 0, leadFaults: 1, faultRate: 0.05 });
    Object.assign(climate, { aim: "commitPoint", lulls: 0.7, extras: 0, laterLulls: 0 });
    Object.assign(climate.settings, { echoes: 1, hiddenLeases: true });
    Object.assign(climate.mix, { rows: 2, twoPhase: 1 });
    climate.faults = { "slow-request": 3, "pause-before": 2, "slow-reply": 1, resent: 2, "lost-reply": 0.5 };
    // Or an owner does not hear of a lock that it placed, and places it again.
    if (random.chance(0.35))
      Object.assign(climate, {
        settings: { ...climate.settings, ordered: false, declaredOrdered: false, optional: [] },
        aim: "secondaries",
        faults: { outage: 1 },
        leadSpans: 1,
        mix: { ...climate.mix, async: 1 },
      });
    else climate.staples.push(random.pick(["audit", "transaction"]));
  },

  /** Clients collect by themselves, and are slow to hear the time and each other's news. */
  ageing(climate, random) {
    const { settings } = climate;
    Object.assign(climate, {
      gapMs: 200,
      staples: ["churn"],
      scenes: 4,
      plots: 1,
      extras: 1,
      onlookers: 0,
      lulls: 0.2,
    });
    Object.assign(climate, {
      hazards: 1,
      hazardFaults: { "slow-reply": 1, "slow-request": 1 },
      hazardSites: /^(time|meta get mcollector)/,
    });
    Object.assign(climate, { faultRate: 0, clients: "AB" });
    Object.assign(settings, { retentionMs: 1000, lockTtlMs: 900, hiddenLeases: false, skewMs: undefined });
    if (random.chance(0.5)) settings.tuning = { ...settings.tuning, pageRecords: 2, collectionPages: 1 };
    settings.optional = random.pick([[], withCounter, withCounter]);
  },

  /** A whole scene goes by between the start of a pass and its sweeps. */
  during(climate) {
    Object.assign(climate, { openers: ["gc"], staples: ["audit"], roleFaults: { gc: 1 }, aims: { gc: ["firstScan"] } });
    Object.assign(climate, { lasting: 1, filled: 0.3, lulls: 0.9, onlookers: 0, extras: 1, scenes: 2 });
  },

  /** Two passes overlap, and locks are placed between them. */
  passes(climate) {
    Object.assign(climate, { openers: ["gc"], churn: 0.1, onlookers: 0, plots: 3, roleFaults: { gc: 1 } });
    Object.assign(climate, {
      aims: { gc: ["firstScan", "sweeps"] },
      extras: 0,
      scenes: 3,
      lasting: 0.9,
      staples: ["gc"],
    });
    climate.settings.hiddenLeases = true;
  },

  /** Cells are deleted and buried while a pass is under way. It comes after `burial`. */
  meanwhile(climate) {
    Object.assign(climate, { staples: ["gc", "churn"], roleFaults: { gc: 1, churn: 0 }, aims: { gc: ["sweeps"] } });
    Object.assign(climate, {
      lasting: 1,
      filled: 1,
      deleting: 0.9,
      extras: 0,
      leadFaults: 0.3,
      onlookers: 0.2,
      plots: 2,
    });
    climate.settings.tuning = { ...climate.settings.tuning, inlineBytes: 64 };
    climate.mix.long = 0.8;
  },

  /** Dead owners are fenced on deleted cells while those wait for their burial. It comes after `burial`. */
  trespass(climate) {
    Object.assign(climate, { openers: ["churn"], staples: ["audit"], deleting: 1, filled: 1, extras: 1, lulls: 1 });
    Object.assign(climate, { faults: { "crash-before": 1 }, aim: "commitPoint", audits: { all: 1 }, onlookers: 0 });
    climate.settings.lockTtlMs = 2 * climate.gapMs;
    climate.settings.tuning = { ...climate.settings.tuning, burialDelayMs: 7 * climate.gapMs };
  },

  /** A whole table is deleted and buried while an export is under way. It comes after `burial`. */
  exodus(climate) {
    Object.assign(climate, { openers: ["backup"], openerFaults: { backup: 1 }, aims: { backup: ["laterScans"] } });
    Object.assign(climate, { scenes: 1, plots: 1, filled: 1, deleting: 1, lasting: 1, restores: 0, waiting: 0 });
    Object.assign(climate, { staples: ["churn", "churn", "glance"], extras: 0, onlookers: 0, leadFaults: 0 });
    Object.assign(climate.mix, { rows: 2 });
    Object.assign(climate.settings, { hiddenLeases: true, lockTtlMs: 400 });
    climate.laterLulls = 0.8;
  },

  /** A transaction is slow and alive, so that its lease sets the line. */
  leased(climate, random) {
    Object.assign(climate, {
      plots: 1,
      scenes: 4,
      faults: { "slow-request": 1 },
      aim: random.pick(["locks", "writes", "pastCommit"]),
      leadSpans: 0.5,
    });
    climate.staples.push("audit");
    Object.assign(climate, { onlookers: 0, churn: 0.3, lulls: 0, extras: 0, lasting: 0.9 });
    Object.assign(climate.settings, { hiddenLeases: false, retentionMs: Infinity, lockTtlMs: 600 });
    climate.settings.tuning = { ...climate.settings.tuning, inlineBytes: 64 };
    climate.mix.long = 0.8;
  },

  /** Snapshots are opened at once, and read only after the rest has happened. */
  latecomers(climate) {
    if (climate.staples.length === 0) Object.assign(climate, { staples: ["churn", "churn"], scenes: 3 });
    Object.assign(climate, {
      audits: { late: 1 },
      lasting: 0.9,
      plots: 2,
      onlookers: 1,
      filled: 1,
      churn: 1,
      deleting: 0.2,
      extras: 0,
    });
    Object.assign(climate, { faults: { "crash-before": 1 }, aim: "commitPoint", roleFaults: { churn: 0, gc: 0 } });
    Object.assign(climate.settings, { hiddenLeases: true, echoes: 1 });
    climate.settings.tuning = { ...climate.settings.tuning, headWrites: 2 };
  },

  /** A reader asks about a lock, and hears only once its transaction has been finished and collected. */
  askers(climate) {
    Object.assign(climate, { staples: ["audit", "audit", "churn", "gc"], audits: { one: 1 }, questions: 1, extras: 0 });
    Object.assign(climate, {
      roleFaults: { audit: 1, churn: 0, gc: 0 },
      lasting: 1,
      onlookers: 0,
      churn: 1,
      filled: 1,
    });
    Object.assign(climate, { faults: { "crash-before": 1 }, aim: "pastCommit", leadSpans: 1, leadLocks: 1, scenes: 2 });
    Object.assign(climate.mix, { rows: 2, async: 0.2 });
    Object.assign(climate, { lulls: 0, laterLulls: 0 });
    Object.assign(climate.settings, { hiddenLeases: true, retentionMs: Infinity, lockTtlMs: 5000 });
  },

  /** A collector meets damaged heads, which are mended afterwards. */
  damage(climate, random) {
    Object.assign(climate, {
      damage: 1,
      churn: 0,
      onlookers: 0,
      scenes: 3,
      extras: 0,
      leadSpans: 0.7,
      lasting: 0.9,
      filled: 0.3,
    });
    Object.assign(climate, { aim: random.pick(["pastCommit", "commitPoint"]), leadLocks: 1 });
    Object.assign(climate.settings, { retentionMs: Infinity, hiddenLeases: true });
    climate.settings.tuning = { ...climate.settings.tuning, inlineBytes: 64 };
    climate.mix.long = 0.5;
    if (climate.settings.echoes) Object.assign(climate, { churn: 0.5, deleting: 1, filled: 0 });
  },
} satisfies Record<string, Theme>;
