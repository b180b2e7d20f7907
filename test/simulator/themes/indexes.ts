import type { Theme } from "../climate.js";

export const indexes = {
  /** A writer is held up, or dies, while its table's indexes are built and others write and read. */
  indexes(climate, random) {
    const { mix, settings } = climate;
    climate.actions = {
      writeRows: 100,
      readPages: random.pick([0, 25]),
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
    Object.assign(climate, { onlooker: "readPages", onlookers: random.pick([0, 0, 0.5]), hazards: 0 });
    Object.assign(mix, { serializable: random.pick([0, 0.5]), async: random.pick([0, 0.5, 1]) });
    climate.faults["crash-before"] = random.pick([1, 8]);
    climate.faults["cut-off"] = random.pick([1, 8]);
    climate.freedom = random.pick([0, 0.5, 1]);
    if (climate.freedom === 0) {
      Object.assign(climate, { extras: random.pick([2, 3]), onlookers: 0, actions: { writeRows: 1 } });
      mix.serializable = 0;
    }
    // A build takes some dozens of round trips, and should mostly end before the next task begins.
    settings.latencyMs = Math.min(settings.latencyMs, climate.gapMs / 400);
  },
} satisfies Record<string, Theme>;
