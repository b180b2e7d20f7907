import type { Random } from "../../checker/random.js";
import type { Climate } from "../climate.js";
import { collection } from "./collection.js";
import { expiry } from "./expiry.js";
import { features } from "./features.js";
import { indexes } from "./indexes.js";
import { observers } from "./observers.js";
import { races } from "./races.js";

const themes = { ...races, ...features, ...collection, ...observers, ...indexes, ...expiry };

/** Themes that are applied together and in this order, and how often. */
const programme = {
  ambush: 1,
  "ambush orphans": 1.5,
  "ambush orphans piecemeal": 1.5,
  "ambush skew": 2.2,
  "ambush skew duels": 0.8,
  "ambush doubt": 1.5,
  "ambush pessimism": 2,
  "ambush mishaps": 2,
  "ambush clocks": 0.8,
  "ambush hub": 1.3,
  "ambush holders": 1.5,
  "ambush holders queues": 1,
  "sleepers calm": 1,
  sleepers: 1.3,
  "sleepers refreshes": 0.7,
  "sleepers skew": 1,
  medley: 1,
  crowds: 1,
  intricacy: 2,
  "intricacy solo": 2.5,

  "ambush onePhase": 1,
  "ambush skew onePhase": 2.5,
  "ambush skew duels onePhase": 0.5,
  "ambush mishaps onePhase": 1,
  "ambush doubt onePhase": 1.5,
  "ambush hub onePhase": 0.5,
  "sleepers calm onePhase": 0.7,

  "ambush bursts": 1,
  "ambush bursts cancels": 0.7,
  "ambush skew bursts stalls": 1,
  "ambush skew onePhase bursts stalls": 0.7,
  "ambush onePhase bursts": 1.5,
  "ambush mishaps bursts": 0.7,
  "ambush doubt bursts": 1,
  "ambush doubt onePhase bursts": 1,
  "ambush collection bursts": 0.3,
  "intricacy bursts": 0.3,

  "ambush collection": 2,
  "ambush collection leased": 1,
  "ambush orphans collection latecomers": 0.7,
  "ambush orphans latecomers": 0.7,
  "ambush piecemeal collection": 1,
  "sleepers wakers collection": 0.5,
  "ambush orphans collection": 0.7,
  "ambush collection ghosts": 2,
  "ambush collection passes": 1.5,
  "ambush collection damage": 1.5,
  "ambush collection doubt": 0.7,
  "ambush mishaps collection": 0.5,
  "sleepers collection": 2.5,
  "sleepers skew collection": 1,
  collection: 0.5,
  "ambush collection onePhase": 1,
  "sleepers collection onePhase": 1.5,
  "sleepers skew collection onePhase": 0.7,

  "ambush burial": 1.5,
  "sleepers wakers burial": 1,
  "ambush burial ghosts": 2,
  "ambush pessimism burial": 0.5,
  "ambush doubt burial": 0.3,
  "sleepers burial": 1.5,
  "sleepers skew burial": 0.7,
  "intricacy burial": 0.3,
  "ambush burial onePhase": 0.5,
  "sleepers burial onePhase": 1,

  "ambush observers": 1.5,
  "ambush observers pipeline": 1.2,
  "ambush observers workers sluggish": 1,
  "ambush observers removal rebuilds": 2,
  "ambush observers workers": 1.5,
  "ambush observers failing": 1,
  "ambush bells observers": 2,
  "ambush observers removal": 3,
  "ambush observers onePhase": 0.6,
  "ambush observers deaths": 0.4,
  "ambush observers removal onePhase": 1,
  "ambush bells observers bursts": 0.7,
  "ambush collection observers": 0.7,
  "ambush collection observers workers": 1.5,
  "ambush collection observers newcomer": 1,
  "ambush collection bells observers backlog": 0.7,
  "ambush collection observers backlog": 0.5,
  "ambush burial observers workers": 0.7,
  "ambush burial observers backlog": 0.5,
  observers: 0.3,
  service: 0.7,

  "ambush operations": 1,
  "ambush orphans operations": 0.7,
  "ambush collection operations": 0.5,
  "ambush burial operations": 0.3,
  "ambush observers operations": 0.5,
  "ambush observers backlog restores": 1,
  "ambush observers backlog exports": 1,
  "ambush observers removal operations": 0.3,
  "ambush observers removal rebuilds operations": 0.5,
  "ambush bells observers backlog exports": 1.3,
  "ambush collection observers backlog exports": 1,
  "ambush burial observers backlog exports": 0.7,
  "ambush burial bells observers backlog exports": 0.7,

  expiry: 2.5,
  "expiry deaths": 0.6,
  "onePhase expiry": 0.7,
  "bursts expiry": 0.5,
  "expiry indexed": 0.7,
  "expiry watching": 0.5,
  "ambush watching": 1.5,

  indexes: 2.5,
  "indexes columns": 1,
  "indexes builders": 2,
  "indexes drops": 1,
  "onePhase indexes": 1,
  "bursts indexes": 0.7,
  "collection indexes": 0.2,
  "indexes watching": 1,
  recipes: 2.5,
  "recipes collection": 0.2,
  "recipes bursts": 0.2,
  "recipes burial": 0.2,

  "expiry operations": 0.3,
  "indexes operations": 0.3,
  "expiry several": 0.3,
  "indexes several": 0.2,
  "ambush placing": 4,
  "ambush several": 0.5,
  "ambush overtaking": 1,
  "ambush onePhase several": 0.3,
  "ambush collection several": 0.5,
  "sleepers collection several": 0.7,
  "ambush observers removal several": 0.3,
  "ambush collection observers several": 0.3,
  "ambush observers operations several": 0.2,
  "ambush bursts several": 0.2,
};

const goldenRatio = (Math.sqrt(5) - 1) / 2;

/** Gives their names. Consecutive seeds spread evenly over the programme, so that a short search leaves out nothing. */
export function applyThemes(climate: Climate, random: Random, seed: number): string[] {
  const names = random.weighted(programme, (seed * goldenRatio) % 1).split(" ") as (keyof typeof themes)[];
  for (const name of names) themes[name](climate, random);
  return names;
}
