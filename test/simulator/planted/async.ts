import { bug, type PlantedBug } from "./bug.js";

/** Async commit. */
export const asyncBugs: PlantedBug[] = [
  bug(
    "a reader passes without reading the primary again",
    "an async commit is finished while a reader checks its locks",
    ["resolve/status.ts", "lockOf(again.head, startTs) &&", ""],
  ),
  bug("the missing cell is not fenced", "an async prewrite lands after its primary has expired", [
    "resolve/status.ts",
    "(await fenceAt(inquiry, missing)) !== undefined",
    "true",
  ]),
  bug("a snapshot ignores the mark of a recovery", "an async owner acknowledges and dies", [
    "read/reader.ts",
    "mayMissAcknowledged(head, this.ts)",
    "false",
  ]),
  bug("rolling forward drops the mark of a recovery", "an older snapshot meets a write that was recovered since", [
    "resolve/status.ts",
    "return committed(found.write as Write);",
    "return committed({ ...found.write, recovered: false });",
  ]),
  bug(
    "an async owner gives up without fencing its primary",
    "every async prewrite lands, and the store then goes silent",
    ["commit/async.ts", "!locks.mayAllStand", "true"],
  ),
  bug("async commit after a locking read", "an async commit upgrades a locking read late", [
    "commit/plan.ts",
    "if (locks.primary) return",
    'if (locks.primary && mode !== "async") return',
  ]),
  bug(
    "an owner in doubt commits the locks that it remembers",
    "an async owner locks a cell again after it was recovered, deleted and collected",
    ["commit/async.ts", "locks.forgetHeads();", ""],
  ),
  bug("anyone's lock counts towards a complete async commit", "test/hazards/async.test.ts", [
    "resolve/status.ts",
    "heads.find(({ head }) => !lockOf(head, startTs))",
    "heads.find(({ head }) => !head.lock)",
  ]),
  bug("a recovered write is overlooked once it has moved to history", "test/hazards/async.test.ts", [
    "protocol/visible.ts",
    "head.spilled > ts || ",
    "",
  ]),
  bug("an async commit with no secondaries is taken for a two-phase one", "test/hazards/async.test.ts", [
    "resolve/status.ts",
    'if (lock.secondaries && intent !== "abandon")',
    'if (lock.secondaries?.length && intent !== "abandon")',
  ]),
  bug("an async owner whose primary was recovered finishes at its own commitTs", "test/hazards/async.test.ts", [
    "commit/async.ts",
    'fate === "committed" ? own',
    "true ? own",
  ]),
  bug("a commit assumes that history was stored along with the lock", "test/hazards/async.test.ts", [
    "resolve/finish.ts",
    "spilled.segment.until === held.saved",
    'lock.change.kind !== "lock"',
  ]),
  bug(
    "a read that meets no lock overlooks a recovered write",
    "test/hazards/async.test.ts",
    ["read/reader.ts", ": this.choose(stored, hasFlushed);", ": this.choose(stored, hasFlushed, true);"],
    ["read/reader.ts", "&& mayMissAcknowledged(", "&& !arguments[2] && mayMissAcknowledged("],
  ),
  bug("a missing cell is fenced again and again", "two dead async transactions each lack the other's primary", [
    "resolve/status.ts",
    "missing.head.fence >= startTs ||",
    "",
  ]),
];
