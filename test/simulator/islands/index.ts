import type { World } from "../world.js";
import { claimKeys } from "./claims.js";
import { oweRuns } from "./debts.js";
import { keepDirectory } from "./directory.js";
import { outliveStore, watchHeldWriter } from "./duets.js";
import { writeToOwnRow } from "./echoes.js";
import { commitGiant, runThrong } from "./giants.js";
import { finishForTheDead } from "./heirs.js";
import { Island } from "./island.js";
import { keepKeepsakes } from "./keepsakes.js";
import { outlastCollection, readBesideLock } from "./lasting.js";
import { makeMistakes, misdeclare } from "./mistakes.js";
import { followMap, followRows } from "./models.js";
import { placeTable } from "./moves.js";
import { loseEveryRun, losePatience } from "./patience.js";
import { damageIndex, damageRecord, resetStore } from "./vandals.js";

const visits = {
  keepsakes: keepKeepsakes,
  mistakes: makeMistakes,
  declarations: misdeclare,
  map: followMap,
  rows: followRows,
  directory: keepDirectory,
  record: damageRecord,
  index: damageIndex,
  reset: resetStore,
  patience: losePatience,
  loser: loseEveryRun,
  claims: claimKeys,
  echo: writeToOwnRow,
  giant: commitGiant,
  throng: runThrong,
  move: placeTable,
  lasting: outlastCollection,
  lock: readBesideLock,
  heirs: finishForTheDead,
  debts: oweRuns,
  watch: watchHeldWriter,
  outage: outliveStore,
};

export type Visit = keyof typeof visits;

export const visitWeights: Record<Visit, number> = {
  keepsakes: 3,
  mistakes: 2,
  declarations: 1.5,
  map: 4,
  rows: 4,
  directory: 3,
  record: 3,
  index: 1,
  reset: 1,
  patience: 6,
  loser: 1,
  claims: 2,
  echo: 2,
  giant: 2,
  throng: 0.4,
  move: 3,
  lasting: 4,
  lock: 2,
  heirs: 3,
  debts: 4,
  watch: 8,
  outage: 1,
};

/** Work that needs no race, but a model of its own. */
export async function visitIsland(world: World, name: string, visit: Visit): Promise<void> {
  const island = new Island(world, name);
  await visits[visit](island, name).catch((error) => world.violate("model", `${name}: ${error.stack}`));
  await island.close();
}
