import type { World } from "../world.js";
import * as archives from "./archives.js";
import * as cancellations from "./cancellations.js";
import * as claims from "./claims.js";
import * as copies from "./copies.js";
import * as costs from "./costs.js";
import * as crews from "./crews.js";
import * as crossings from "./crossings.js";
import * as deadlines from "./deadlines.js";
import * as debts from "./debts.js";
import * as directory from "./directory.js";
import * as doubts from "./doubts.js";
import * as echoes from "./echoes.js";
import * as endings from "./endings.js";
import * as errands from "./errands.js";
import * as giants from "./giants.js";
import * as hardships from "./hardships.js";
import * as heirs from "./heirs.js";
import * as housekeeping from "./housekeeping.js";
import * as interludes from "./interludes.js";
import { Island } from "./island.js";
import * as jobs from "./jobs.js";
import * as keepsakes from "./keepsakes.js";
import * as laggards from "./laggards.js";
import * as lasting from "./lasting.js";
import * as latecomers from "./latecomers.js";
import * as maps from "./maps.js";
import * as members from "./members.js";
import * as mistakes from "./mistakes.js";
import * as models from "./models.js";
import * as moves from "./moves.js";
import * as neighbours from "./neighbours.js";
import * as outages from "./outages.js";
import * as patience from "./patience.js";
import * as rivals from "./rivals.js";
import * as scrambles from "./scrambles.js";
import * as shifts from "./shifts.js";
import * as slips from "./slips.js";
import * as surveys from "./surveys.js";
import * as vandals from "./vandals.js";
import * as watching from "./watching.js";

const visits = {
  ...archives,
  ...cancellations,
  ...claims,
  ...copies,
  ...costs,
  ...crews,
  ...crossings,
  ...deadlines,
  ...debts,
  ...directory,
  ...doubts,
  ...echoes,
  ...endings,
  ...errands,
  ...giants,
  ...hardships,
  ...heirs,
  ...housekeeping,
  ...interludes,
  ...jobs,
  ...keepsakes,
  ...laggards,
  ...lasting,
  ...latecomers,
  ...maps,
  ...members,
  ...mistakes,
  ...models,
  ...moves,
  ...neighbours,
  ...outages,
  ...patience,
  ...rivals,
  ...scrambles,
  ...shifts,
  ...slips,
  ...surveys,
  ...vandals,
  ...watching,
};

export type Visit = keyof typeof visits;

export const visitWeights: Record<Visit, number> = {
  alterBackup: 1.5,
  buryUnasked: 2,
  cancelInBurst: 1.5,
  catchOutage: 1.5,
  changeBeyondPage: 2,
  claimKeys: 3,
  closeAmidRenewal: 1,
  closeAtWork: 3,
  collectBesideCollector: 0.8,
  collectInDoubt: 1.5,
  collectUnasked: 1.2,
  collectUnderExport: 1,
  commitGiant: 2.5,
  commitHorde: 0.6,
  countDown: 1,
  countRoundTrips: 1.5,
  crossSlowLink: 1,
  crowdAtCell: 1,
  crowdWithBaggage: 0.5,
  damageHints: 0.7,
  damageIndex: 0.7,
  damageRecord: 3,
  damageSecondary: 4,
  deleteUnaware: 1.5,
  denyBackground: 4,
  denyJob: 4,
  dieAfterCollecting: 0.8,
  dieBesideHolder: 0.8,
  dieWithWrongClock: 1.2,
  disturbEdition: 1.2,
  dropBeforeRecipe: 1,
  dropUnderGroup: 1,
  dropUnderReader: 1.5,
  dropUnderRecipe: 1.5,
  dropUnderRecovery: 2,
  dropUnderWriter: 1.5,
  emptyUnderExport: 1,
  endHungHandlers: 2,
  evolveColumn: 0.8,
  expireBesideObstacle: 2,
  expireForPassers: 0.8,
  expireForTheDead: 2,
  expireForTheIdle: 0.8,
  expireInside: 1,
  expireOnTheSecond: 0.8,
  expireRows: 2.5,
  failInBurst: 1,
  fillStore: 2,
  finishForTheDead: 3,
  finishRecipes: 1.2,
  followMap: 4,
  followRows: 4,
  forgetAwait: 1,
  forgetAwaitInHandler: 1,
  forgetHandles: 1,
  holdUpCollector: 1,
  interruptCommit: 4,
  interruptRecipes: 1,
  keepDirectory: 3,
  keepKeepsakes: 3,
  keepOldMap: 1.5,
  listAcrossDrop: 1,
  lookIntoStore: 1,
  loseEveryRace: 1,
  loseEveryRun: 1.5,
  loseFlushedLocks: 2,
  losePatience: 6,
  loseStoreInCommit: 1.5,
  loseStoreInRun: 1.5,
  loseStoreInSweep: 1.2,
  makeMistakes: 2,
  meetBadAnswers: 2,
  meetReservation: 1.2,
  mendUnderBuild: 0.8,
  misdeclare: 2,
  misplaceTable: 1.5,
  missAtAbsentCell: 2,
  missInBurst: 1,
  misuseSavepoints: 1.5,
  mixClients: 1.2,
  nestTransactions: 1.5,
  nestUnseen: 0.6,
  notifyAgain: 2,
  outgrowOnePhase: 0.6,
  outlastCollection: 4,
  outlastInserts: 1.5,
  outlastOutage: 7,
  outlastRival: 3,
  outlastSpread: 1,
  outliveCrowd: 1,
  outliveStore: 1,
  outwaitRestore: 2,
  overlapClaim: 1,
  oweRuns: 6,
  passLimits: 1,
  placeTable: 3,
  pullWatch: 2,
  putBackOneOfTwo: 1.2,
  raiseFormat: 1.2,
  readAroundGroup: 1.5,
  readBesideLock: 5,
  readOlderCopy: 0.6,
  renewUnderSweep: 0.8,
  repeatUnderReaders: 1.2,
  replaceUnderBell: 1.5,
  replaceUnderRun: 0.8,
  rerunOddly: 3,
  resetStore: 3,
  resumeBuild: 1,
  reuseRecords: 1,
  runProgram: 1.2,
  runThrong: 0.8,
  scrambleBuild: 5,
  scrambleCatalogue: 3,
  scrambleFailure: 2,
  scrambleLookups: 4,
  scramblePlacing: 6,
  serveBesideHung: 0.7,
  setAside: 2,
  settleUnderOwner: 1.5,
  shareHotCell: 1,
  shareOutage: 2,
  shareRows: 1.2,
  shareWithBlocked: 3.5,
  shareWithOutrun: 4,
  shareWithOverdue: 1,
  shareWithReaders: 0.3,
  shareWithSlow: 2,
  showTrouble: 2,
  spareService: 1,
  streamFromAfar: 1.5,
  surveyAmidDeadlines: 0.5,
  surveyAmidLocks: 0.5,
  surveyAndNest: 0.5,
  surveyMore: 0.5,
  sweepInVain: 1,
  tendObservers: 1.5,
  unlockUnderReader: 0.8,
  waitForHolder: 1.5,
  watchHeldWriter: 7,
  watchPages: 2,
  writeBesideList: 0.8,
  writeToOwnRow: 2,
  writeUnderFlush: 0.8,
};

/** Work on a database of its own, judged by a model of its own. */
export async function visitIsland(world: World, name: string, visit: Visit): Promise<void> {
  const island = new Island(world, name);
  await visits[visit](island, name)
    .then(() => island.closeTidily())
    .catch((error) => world.violate("model", `${name}, ${visit}: ${error.stack}`));
  await island.close();
}
