import { asyncBugs } from "./async.js";
import { backupBugs } from "./backups.js";
import { collectionBugs } from "./collection.js";
import { commitBugs } from "./commits.js";
import { expiryBugs } from "./expiry.js";
import { fullBugs } from "./full.js";
import { graveBugs } from "./gc.js";
import { groupBugs } from "./groups.js";
import { indexBugs } from "./indexes.js";
import { modeBugs } from "./modes.js";
import { observerBugs } from "./observers.js";
import { onePhaseBugs } from "./one-phase.js";
import { placementBugs } from "./placement.js";
import { recipeBugs } from "./recipes.js";
import { sampledBugs } from "./sampled/index.js";
import { unforeseenBugs } from "./unforeseen.js";
import { workerBugs } from "./workers.js";

export const plantedBugs = [
  ...commitBugs,
  ...modeBugs,
  ...asyncBugs,
  ...onePhaseBugs,
  ...groupBugs,
  ...collectionBugs,
  ...graveBugs,
  ...expiryBugs,
  ...observerBugs,
  ...workerBugs,
  ...recipeBugs,
  ...backupBugs,
  ...placementBugs,
  ...indexBugs,
  ...fullBugs,
  ...unforeseenBugs,
  ...sampledBugs,
];
