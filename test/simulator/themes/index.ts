import type { Random } from "../../checker/random.js";
import type { Climate } from "../climate.js";
import { collection } from "./collection.js";
import { expiry } from "./expiry.js";
import { features } from "./features.js";
import { indexes } from "./indexes.js";
import { observers } from "./observers.js";
import { programme } from "./programme.js";
import { races } from "./races.js";
import { waiting } from "./waiting.js";
import { workers } from "./workers.js";

const themes = { ...races, ...waiting, ...features, ...collection, ...observers, ...workers, ...indexes, ...expiry };

const goldenRatio = (Math.sqrt(5) - 1) / 2;

/** Gives their names. Consecutive seeds spread evenly over the programme, so that a short search leaves out nothing. */
export function applyThemes(climate: Climate, random: Random, seed: number): string[] {
  const names = random.weighted(programme, (seed * goldenRatio) % 1).split(" ") as (keyof typeof themes)[];
  for (const name of names) themes[name](climate, random);
  // Passes that never stop, and never see a lease, would let no slow transaction through.
  const { settings } = climate;
  if (settings.hiddenLeases && settings.retentionMs < 1e6) settings.retentionMs = Infinity;
  return names;
}
