import type { Theme } from "../climate.js";

export const expiry = {
  /** Cells fall due while they are renewed, read and watched. */
  expiry(climate, random) {
    const { mix, settings } = climate;
    climate.actions = { lend: 100, readLoans: random.pick([30, 100]) };
    Object.assign(climate, { scenes: 3, extras: 4, filled: 0, onlooker: "readLoans", onlookers: 0.7 });
    Object.assign(mix, { serializable: 0.5, async: random.pick([0, 0.5, 1]) });
    climate.faults["crash-before"] = random.pick([1, 8]);
    // Then tasks meet the sweeps in the background too, and deadlines lie beyond what needs a reading of the clock.
    if (random.chance(0.3)) Object.assign(climate, { gapMs: 600, scenes: 2 });
    settings.lockTtlMs = Math.max(settings.lockTtlMs, climate.gapMs);
    climate.waiting = random.pick([0, 0.4]);
    settings.bystander = random.chance(0.4);
    if (random.chance(0.25)) settings.skewMs = climate.gapMs * random.pick([3, 100]);
  },

  /** Readers are held as they delete what is overdue, and cells are written again meanwhile. */
  renewals(climate) {
    Object.assign(climate, { aims: { readLoans: ["laterTimestamps"] }, roleFaults: { readLoans: 1 }, lasting: 0.9 });
    Object.assign(climate, { leadFaults: 0.1, faultRate: 0.05, waiting: 0, staples: ["readLoans", "lend"], extras: 1 });
    climate.actions = { lend: 1 };
  },

  /** Their rows are in an index, whose record of a row a long transaction may keep locked. */
  indexed(climate, random) {
    Object.assign(climate.settings, { indexedLoans: true, lockTtlMs: 3000, skewMs: undefined });
    Object.assign(climate, { faultRate: random.pick([0, 0, 0.3]), hazards: 0, scenes: 1, onlookers: 0 });
    Object.assign(climate, {
      openers: ["lend"],
      extras: random.pick([0, 1]),
      waiting: 0,
      actions: { lend: 3, readLoans: 1 },
    });
  },
} satisfies Record<string, Theme>;
