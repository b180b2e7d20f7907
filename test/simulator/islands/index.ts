import type { World } from "../world.js";
import { alterBackup, lookIntoStore } from "./archives.js";
import { claimKeys } from "./claims.js";
import { countRoundTrips, spareService } from "./costs.js";
import { countDown, finishRecipes, shareRows, showTrouble, tendObservers } from "./crews.js";
import { expireBesideObstacle, expireOnTheSecond, expireRows } from "./deadlines.js";
import { oweRuns } from "./debts.js";
import { evolveColumn, keepDirectory } from "./directory.js";
import { writeToOwnRow } from "./echoes.js";
import { closeAtWork, forgetHandles, runProgram } from "./endings.js";
import { commitGiant, commitHorde, runThrong } from "./giants.js";
import { crossSlowLink, fillStore, meetBadAnswers, raiseFormat } from "./hardships.js";
import { finishForTheDead } from "./heirs.js";
import { buryUnasked, collectUnasked, resumeBuild } from "./housekeeping.js";
import { interruptCommit } from "./interludes.js";
import { Island } from "./island.js";
import { denyJob } from "./jobs.js";
import { keepKeepsakes } from "./keepsakes.js";
import { outlastCollection, outlastInserts, readBesideLock, shareWithSlow } from "./lasting.js";
import { keepOldMap, misplaceTable } from "./maps.js";
import { makeMistakes, misdeclare } from "./mistakes.js";
import { followMap, followRows } from "./models.js";
import { outliveStore, placeTable, shareHotCell } from "./moves.js";
import { mixClients, outgrowOnePhase, scrambleCatalogue, writeBesideList } from "./neighbours.js";
import { catchOutage, collectInDoubt, denyBackground, serveBesideHung, shareOutage } from "./outages.js";
import { loseEveryRace, loseEveryRun, losePatience, outlastOutage } from "./patience.js";
import {
  changeBeyondPage,
  meetReservation,
  outlastRival,
  rerunOddly,
  shareWithBlocked,
  waitForHolder,
} from "./rivals.js";
import { scrambleBuild, scrambleFailure, scrambleLookups, scramblePlacing } from "./scrambles.js";
import { endHungHandlers, setAside } from "./shifts.js";
import { forgetAwait, misuseSavepoints, nestTransactions, passLimits } from "./slips.js";
import { damageHints, damageIndex, damageRecord, damageSecondary, resetStore } from "./vandals.js";
import { pullWatch, watchHeldWriter } from "./watching.js";

const visits = {
  alterBackup,
  buryUnasked,
  catchOutage,
  changeBeyondPage,
  claimKeys,
  closeAtWork,
  collectInDoubt,
  collectUnasked,
  commitGiant,
  commitHorde,
  countDown,
  countRoundTrips,
  crossSlowLink,
  damageHints,
  damageIndex,
  damageRecord,
  damageSecondary,
  denyBackground,
  denyJob,
  endHungHandlers,
  evolveColumn,
  expireBesideObstacle,
  expireOnTheSecond,
  expireRows,
  fillStore,
  finishForTheDead,
  finishRecipes,
  followMap,
  followRows,
  forgetAwait,
  forgetHandles,
  interruptCommit,
  keepDirectory,
  keepKeepsakes,
  keepOldMap,
  lookIntoStore,
  loseEveryRace,
  loseEveryRun,
  losePatience,
  makeMistakes,
  meetBadAnswers,
  meetReservation,
  misdeclare,
  misplaceTable,
  misuseSavepoints,
  mixClients,
  nestTransactions,
  outgrowOnePhase,
  outlastCollection,
  outlastInserts,
  outlastOutage,
  outlastRival,
  outliveStore,
  oweRuns,
  passLimits,
  placeTable,
  pullWatch,
  raiseFormat,
  readBesideLock,
  rerunOddly,
  resetStore,
  resumeBuild,
  runProgram,
  runThrong,
  scrambleBuild,
  scrambleCatalogue,
  scrambleFailure,
  scrambleLookups,
  scramblePlacing,
  serveBesideHung,
  setAside,
  shareHotCell,
  shareOutage,
  shareRows,
  shareWithBlocked,
  shareWithSlow,
  showTrouble,
  spareService,
  tendObservers,
  waitForHolder,
  watchHeldWriter,
  writeBesideList,
  writeToOwnRow,
};

export type Visit = keyof typeof visits;

export const visitWeights: Record<Visit, number> = {
  alterBackup: 1.5,
  buryUnasked: 2,
  catchOutage: 1.5,
  changeBeyondPage: 2,
  claimKeys: 2,
  closeAtWork: 3,
  collectInDoubt: 1.5,
  collectUnasked: 1.2,
  commitGiant: 2.5,
  commitHorde: 0.6,
  countDown: 1,
  countRoundTrips: 1.5,
  crossSlowLink: 1,
  damageHints: 0.7,
  damageIndex: 0.7,
  damageRecord: 3,
  damageSecondary: 4,
  denyBackground: 4,
  denyJob: 4,
  endHungHandlers: 2,
  evolveColumn: 0.8,
  expireBesideObstacle: 2,
  expireOnTheSecond: 0.8,
  expireRows: 2.5,
  fillStore: 2,
  finishForTheDead: 3,
  finishRecipes: 1.2,
  followMap: 4,
  followRows: 4,
  forgetAwait: 1,
  forgetHandles: 1,
  interruptCommit: 4,
  keepDirectory: 3,
  keepKeepsakes: 3,
  keepOldMap: 1.5,
  lookIntoStore: 1,
  loseEveryRace: 1,
  loseEveryRun: 1.5,
  losePatience: 6,
  makeMistakes: 2,
  meetBadAnswers: 2,
  meetReservation: 1.2,
  misdeclare: 1.5,
  misplaceTable: 1.5,
  misuseSavepoints: 1,
  mixClients: 1.2,
  nestTransactions: 1.5,
  outgrowOnePhase: 0.6,
  outlastCollection: 4,
  outlastInserts: 1.5,
  outlastOutage: 7,
  outlastRival: 4,
  outliveStore: 1,
  oweRuns: 4,
  passLimits: 1,
  placeTable: 3,
  pullWatch: 2,
  raiseFormat: 1.2,
  readBesideLock: 5,
  rerunOddly: 3,
  resetStore: 3,
  resumeBuild: 1,
  runProgram: 1.2,
  runThrong: 0.8,
  scrambleBuild: 3,
  scrambleCatalogue: 2.5,
  scrambleFailure: 2,
  scrambleLookups: 4,
  scramblePlacing: 6,
  serveBesideHung: 0.7,
  setAside: 2,
  shareHotCell: 1,
  shareOutage: 2,
  shareRows: 1.2,
  shareWithBlocked: 1.5,
  shareWithSlow: 2,
  showTrouble: 2,
  spareService: 1,
  tendObservers: 1.5,
  waitForHolder: 1.5,
  watchHeldWriter: 8,
  writeBesideList: 0.8,
  writeToOwnRow: 2,
};

/** Work on a database of its own, judged by a model of its own. */
export async function visitIsland(world: World, name: string, visit: Visit): Promise<void> {
  const island = new Island(world, name);
  await visits[visit](island, name)
    .then(() => island.closeTidily())
    .catch((error) => world.violate("model", `${name}, ${visit}: ${error.stack}`));
  await island.close();
}
