import type { World } from "../world.js";
import { claimKeys } from "./claims.js";
import { oweRuns } from "./debts.js";
import { keepDirectory } from "./directory.js";
import { writeToOwnRow } from "./echoes.js";
import { commitGiant, runThrong } from "./giants.js";
import { finishForTheDead } from "./heirs.js";
import { interruptCommit } from "./interludes.js";
import { Island } from "./island.js";
import { keepKeepsakes } from "./keepsakes.js";
import { outlastCollection, outlastInserts, readBesideLock, shareWithSlow } from "./lasting.js";
import { makeMistakes, misdeclare } from "./mistakes.js";
import { followMap, followRows } from "./models.js";
import { outliveStore, placeTable, shareHotCell } from "./moves.js";
import { loseEveryRace, loseEveryRun, losePatience, outlastOutage } from "./patience.js";
import { endHungHandlers, setAside } from "./shifts.js";
import { damageIndex, damageRecord, resetStore } from "./vandals.js";
import { pullWatch, watchHeldWriter } from "./watching.js";

const visits = {
  claimKeys,
  commitGiant,
  damageIndex,
  damageRecord,
  endHungHandlers,
  finishForTheDead,
  followMap,
  followRows,
  interruptCommit,
  keepDirectory,
  keepKeepsakes,
  loseEveryRace,
  loseEveryRun,
  losePatience,
  makeMistakes,
  misdeclare,
  outlastCollection,
  outlastInserts,
  outlastOutage,
  outliveStore,
  oweRuns,
  placeTable,
  pullWatch,
  readBesideLock,
  resetStore,
  runThrong,
  setAside,
  shareHotCell,
  shareWithSlow,
  watchHeldWriter,
  writeToOwnRow,
};

export type Visit = keyof typeof visits;

export const visitWeights: Record<Visit, number> = {
  claimKeys: 2,
  commitGiant: 2,
  damageIndex: 1,
  damageRecord: 3,
  endHungHandlers: 2,
  finishForTheDead: 3,
  followMap: 4,
  followRows: 4,
  interruptCommit: 4,
  keepDirectory: 3,
  keepKeepsakes: 3,
  loseEveryRace: 1,
  loseEveryRun: 1.5,
  losePatience: 6,
  makeMistakes: 2,
  misdeclare: 1.5,
  outlastCollection: 4,
  outlastInserts: 1.5,
  outlastOutage: 7,
  outliveStore: 1,
  oweRuns: 4,
  placeTable: 3,
  pullWatch: 2,
  readBesideLock: 2,
  resetStore: 1,
  runThrong: 0.4,
  setAside: 2,
  shareHotCell: 1,
  shareWithSlow: 2,
  watchHeldWriter: 8,
  writeToOwnRow: 2,
};

/** Work on a database of its own, judged by a model of its own. */
export async function visitIsland(world: World, name: string, visit: Visit): Promise<void> {
  const island = new Island(world, name);
  await visits[visit](island, name).catch((error) => world.violate("model", `${name}: ${error.stack}`));
  await island.close();
}
