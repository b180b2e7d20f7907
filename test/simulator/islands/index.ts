import type { World } from "../world.js";
import { keepDirectory } from "./directory.js";
import { Island } from "./island.js";
import { keepKeepsakes } from "./keepsakes.js";
import { makeMistakes, misdeclare } from "./mistakes.js";
import { followMap, followRows } from "./models.js";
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
};

export type Visit = keyof typeof visits;

export const visitWeights: Record<Visit, number> = {
  keepsakes: 3,
  mistakes: 2,
  declarations: 1,
  map: 4,
  rows: 4,
  directory: 3,
  record: 3,
  index: 1,
  reset: 1,
};

/** Work that needs no race, but a model of its own. */
export async function visitIsland(world: World, name: string, visit: Visit): Promise<void> {
  const island = new Island(world, name);
  await visits[visit](island, name).catch((error) => world.violate("model", `${name}: ${error.stack}`));
  await island.close();
}
