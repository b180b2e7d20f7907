import { bug, type PlantedBug } from "./bug.js";

/** Async commit. */
export const asyncBugs: PlantedBug[] = [
  bug(
    "a reader passes without reading the primary again",
    "an async commit is finished while a reader checks its locks",
    ["transaction/status.ts", "lockOf(again.head, startTs) &&", ""],
  ),
  bug("the missing cell is not fenced", "an async prewrite lands after its primary has expired", [
    "transaction/status.ts",
    "(await fenceAt(inquiry, missing)) !== undefined",
    "true",
  ]),
  bug("a snapshot ignores the mark of a recovery", "an async owner acknowledges and dies", [
    "transaction/read.ts",
    "mayMissAcknowledged(head, this.ts)",
    "false",
  ]),
  bug("rolling forward drops the mark of a recovery", "an older snapshot meets a write that was recovered since", [
    "transaction/status.ts",
    "return committed(write);",
    "return committed({ ...write, recovered: false });",
  ]),
  bug(
    "an async owner gives up without fencing its primary",
    "every async prewrite lands, and the store then goes silent",
    ["transaction/committer.ts", "locks.maybeAllPlaced", "false"],
  ),
  bug("async commit after a locking read", "an async commit upgrades a locking read late", [
    "transaction/commit-plan.ts",
    "|| locks.primary ||",
    "||",
  ]),
  bug(
    "an owner in doubt commits the locks that it remembers",
    "an async owner locks a cell again after it was recovered, deleted and collected",
    ["transaction/committer.ts", "entry.held = undefined", "{}"],
  ),
  bug("anyone's lock counts towards a complete async commit", "test/hazards/async.test.ts", [
    "transaction/status.ts",
    "heads.find(({ head }) => !lockOf(head, startTs))",
    "heads.find(({ head }) => !head.lock)",
  ]),
  bug("a recovered write is overlooked once it has moved to history", "test/hazards/async.test.ts", [
    "protocol/visible.ts",
    "head.spilled > ts || ",
    "",
  ]),
  bug("an async commit with no secondaries is taken for a two-phase one", "test/hazards/async.test.ts", [
    "transaction/status.ts",
    'if (lock.secondaries && intent !== "abandon")',
    'if (lock.secondaries?.length && intent !== "abandon")',
  ]),
  bug("an async owner whose primary was recovered finishes at its own commitTs", "test/hazards/async.test.ts", [
    "transaction/committer.ts",
    '(await outcomeOf(session, { ...this.name, intent: "force" }));',
    "committed({ commitTs: this.commitTs as Timestamp, recovered: false });",
  ]),
  bug("a commit assumes that history was stored along with the lock", "test/hazards/async.test.ts", [
    "transaction/finish.ts",
    "spilled.segment.until === held.saved",
    'lock.change.kind !== "lock"',
  ]),
  bug("the short path of a get overlooks a recovered write", "test/hazards/async.test.ts", [
    "transaction/read.ts",
    "if (head.lock || head.recovered > this.ts) return undefined;",
    "if (head.lock) return undefined;",
  ]),
  bug("a missing cell is fenced again and again", "two dead async transactions each lack the other's primary", [
    "transaction/status.ts",
    "missing.head.fence >= startTs ||",
    "",
  ]),
];
