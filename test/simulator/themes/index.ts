import type { Random } from "../../checker/random.js";
import type { Climate } from "../climate.js";
import { expiry } from "./expiry.js";
import { features } from "./features.js";
import { indexes } from "./indexes.js";
import { observers } from "./observers.js";
import { races } from "./races.js";

const themes = { ...races, ...features, ...observers, ...indexes, ...expiry };

/** Themes that are applied together and in this order, and how often. */
const programme = {
  ambush: 5,
  "ambush skew": 3,
  "ambush doubt": 1.5,
  "ambush collection doubt": 1,
  "sleepers skew collection": 1,
  "ambush pessimism": 2.5,
  "ambush mishaps": 2,
  "ambush mishaps collection": 1,
  "ambush hub": 4,
  "ambush collection": 27,
  "sleepers collection": 7,
  "sleepers calm": 2,
  "ambush holders": 5,
  sleepers: 1.5,
  medley: 2,
  collection: 1,
  intricacy: 9,
  crowds: 3,
  expiry: 3,
  "onePhase expiry": 1,
  "bursts expiry": 0.5,
  "ambush observers": 5,
  "ambush observers workers": 4,
  "ambush observers removal": 5,
  "ambush collection observers": 1.5,
  "ambush collection observers workers": 1,
  observers: 0.5,
  "ambush collection observers newcomer": 1,
  "ambush bells observers operations": 1.3,
  "ambush collection bells observers backlog": 0.7,
  "ambush collection observers backlog": 1,
  "ambush observers backlog operations": 0.5,
  "ambush operations": 1,
  "ambush collection operations": 1,
  "ambush observers operations": 2,
  "observers removal operations": 0.3,
  indexes: 3,
  "onePhase indexes": 1,
  "bursts indexes": 0.7,
  "collection indexes": 0.3,
  recipes: 3.5,
  "recipes collection": 0.3,
  "ambush onePhase": 1.5,
  "ambush skew onePhase": 3,
  "ambush mishaps onePhase": 1,
  "ambush doubt onePhase": 0.7,
  "ambush collection onePhase": 4,
  "sleepers collection onePhase": 2,
  "sleepers skew collection onePhase": 1.5,
  "ambush observers onePhase": 1.5,
  "ambush observers removal onePhase": 1,
  "ambush hub onePhase": 0.5,
  "ambush bursts": 3,
  "ambush onePhase bursts": 2,
  "ambush mishaps bursts": 1,
  "ambush doubt bursts": 1.5,
  "ambush collection bursts": 0.5,
  "intricacy bursts": 0.5,
  "ambush bells observers bursts": 0.5,
  "recipes bursts": 0.3,
  "ambush placing": 5,
  "ambush several": 1,
  "ambush overtaking": 1,
  "ambush onePhase several": 0.5,
  "ambush collection several": 2,
  "ambush observers removal several": 0.5,
  "ambush collection observers several": 0.5,
  "ambush observers operations several": 0.5,
  "ambush bursts several": 0.5,
  "ambush burial": 6,
  "ambush pessimism burial": 1,
  "ambush doubt burial": 0.5,
  "sleepers burial": 3,
  "sleepers skew burial": 1,
  "intricacy burial": 1,
  "ambush burial onePhase": 1.5,
  "sleepers burial onePhase": 1,
  "ambush burial observers": 1,
  "ambush burial observers backlog": 0.5,
  "ambush burial operations": 0.5,
  "ambush burial observers operations": 0.5,
  "recipes burial": 0.3,
};

/** Gives their names. */
export function applyThemes(climate: Climate, random: Random): string[] {
  const names = random.weighted(programme).split(" ") as (keyof typeof themes)[];
  for (const name of names) themes[name](climate, random);
  return names;
}
