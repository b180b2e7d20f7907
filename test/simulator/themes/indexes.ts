import type { Theme } from "../climate.js";

export const indexes = {
  /** A writer is held up, or dies, while its table's indexes are built and others write and read. */
  indexes(climate, random) {
    const { mix, settings } = climate;
    climate.actions = {
      writeRows: 100,
      readPages: 25,
      buildIndexes: 10,
      drop: random.pick([0, 0, 15]),
    };
    climate.openers = random.pick([
      [],
      ["writeRows"],
      ["writeRows", "writeRows"],
      ["buildIndexes"],
      ["writeRows", "buildIndexes"],
    ]);
    climate.staples.push("buildIndexes", ...(random.chance(0.4) ? (["writeRows"] as const) : []));
    Object.assign(climate, { scenes: 3, extras: random.pick([0, 1, 3]), filled: 0, freshCells: true });
    Object.assign(climate, { onlooker: "readPages", onlookers: random.pick([0, 0.7]), hazards: 0 });
    Object.assign(mix, { serializable: random.pick([0, 0.5]), async: random.pick([0, 0.5, 1]) });
    climate.faults["crash-before"] = random.pick([1, 8]);
    climate.faults["cut-off"] = random.pick([1, 8]);
    climate.freedom = random.pick([0, 0.5, 1]);
    climate.waiting = 0.4;
    // A build costs as much as all else in a scene.
    if (random.chance(0.8)) settings.indexes = [random.pick(["byA", "byBA", "byU"])];
    if (climate.freedom === 0) {
      Object.assign(climate, { extras: random.pick([2, 3]), actions: { writeRows: 1 } });
      mix.serializable = 0;
    }
    // A build takes some dozens of round trips, and should mostly end before the next task begins.
    settings.latencyMs = Math.min(settings.latencyMs, climate.gapMs / 400);
  },

  /** A writer of one column of a key sleeps through a write of the other, and through the build. */
  columns(climate, random) {
    Object.assign(climate, {
      waiting: 1,
      freedom: 0,
      extras: 2,
      actions: { writeRows: 1 },
      leadFaults: 0.1,
      scenes: 4,
    });
    Object.assign(climate, { openers: random.pick([[], ["writeRows"]]), staples: ["buildIndexes"], onlookers: 0 });
    Object.assign(climate, { faultRate: 0.05, lulls: 0, lasting: 1 });
    climate.mix.serializable = 0;
    climate.settings.indexes = ["byBA"];
  },

  /** It is the builder that is held, while writers come and go and another builder finishes. */
  builders(climate, random) {
    const isUnique = random.chance(0.5);
    Object.assign(climate, { freedom: 0, extras: 0, actions: { writeRows: 1 }, waiting: 0, scenes: 4, lasting: 0.85 });
    Object.assign(climate, { openers: [...(isUnique ? ["writeRows"] : []), "buildIndexes"], onlookers: 0, lulls: 0 });
    Object.assign(climate, { staples: [isUnique ? "buildIndexes" : "writeRows"], leadFaults: 0.1, faultRate: 0.1 });
    Object.assign(climate, { openerFaults: { buildIndexes: 1, writeRows: 0 }, roleFaults: { writeRows: 0.8 } });
    climate.aims = { buildIndexes: [isUnique ? "building" : "secondTimestamp"], writeRows: ["commitPoint"] };
    climate.faults = { "crash-before": 1 };
    Object.assign(climate.mix, { async: isUnique ? 0 : 1, serializable: 0 });
    climate.settings.indexes = [isUnique ? "byU" : "byA"];
  },

  /** It is the drop that is held, while the index is built again. */
  droppers(climate) {
    Object.assign(climate, { openers: ["writeRows", "buildIndexes", "drop"], staples: ["buildIndexes"], extras: 0 });
    Object.assign(climate, { actions: { writeRows: 1 }, openerFaults: { drop: 1 }, faultRate: 0.05, leadFaults: 0.2 });
    Object.assign(climate, { aims: { drop: ["firstScan", "upkeep"] }, lasting: 0.9, onlookers: 0, waiting: 0 });
  },

  /** Indexes are dropped under their readers and writers. */
  drops(climate) {
    Object.assign(climate, { openers: ["buildIndexes", "writeRows", "readPages"], staples: ["drop", "readPages"] });
    Object.assign(climate, { actions: { writeRows: 2, readPages: 1, buildIndexes: 1 }, extras: 1, faultRate: 0.1 });
    Object.assign(climate, { clients: "AB", onlookers: 0.5 });
  },
} satisfies Record<string, Theme>;
