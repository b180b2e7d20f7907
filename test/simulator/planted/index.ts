import { asyncBugs } from "./async.js";
import { collectionBugs } from "./collection.js";
import { commitBugs } from "./commits.js";
import { modeBugs } from "./modes.js";
import { observerBugs } from "./observers.js";

export const plantedBugs = [...commitBugs, ...modeBugs, ...asyncBugs, ...collectionBugs, ...observerBugs];
