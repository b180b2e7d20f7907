import { commits } from "./commits.js";
import { derived } from "./derived.js";
import { io } from "./io.js";
import { transactions } from "./transactions.js";
import { upkeep } from "./upkeep.js";

/** Slips at lines that were drawn at random, chosen with no knowledge of the random search. By the layer that each patches. */
export const sampledBugs = [...commits, ...derived, ...io, ...transactions, ...upkeep];
