import { bug, type PlantedBug } from "./bug.js";

/** Full stores, wide rows and sibling savepoints. */
export const fullBugs: PlantedBug[] = [
  bug("a refusal is taken to cover an earlier try that went unanswered", "test/hazards/full.test.ts", [
    "io/refusals.ts",
    "this.unrefused.splice(this.unrefused.indexOf(swap), 1);",
    "this.unrefused = this.unrefused.filter(({ row, column }) => row !== swap.row || column !== swap.column);",
  ]),
  bug("a commit forgets the delete of a wide row", "test/library/wide-rows.test.ts", [
    "transaction/attempt.ts",
    "if (this.buffer.rowDeletes) await",
    "if (false) await",
  ]),
  bug("sibling savepoints run at once", "test/library/savepoints.test.ts", [
    "transaction/savepoints.ts",
    "if (turn) await turn;",
    "",
  ]),
  bug("what was made of an undone write commits", "test/library/savepoints.test.ts", [
    "transaction/draft.ts",
    "this.savepoints?.checkNothingLeaked();",
    "",
  ]),
  bug(
    "a savepoint that begins after its function has returned is left out of the commit",
    "test/library/savepoints.test.ts",
    ["transaction/draft.ts", "session.check();\n    this.checkNoSavepointRuns();", "session.check();"],
  ),
];
