import { bug, type PlantedBug } from "./bug.js";

/** Serializable transactions, locking reads, flushes and savepoints. */
export const modeBugs: PlantedBug[] = [
  bug("serializable reads are not validated", "two serializable transactions each change what the other read", [
    "transaction/committer.ts",
    "if (validated)",
    "if (false)",
  ]),
  bug("a refresh does not check earlier reads", "a locking read finds a change to both it and an earlier read", [
    "transaction/view.ts",
    "reads?.isEmpty === false",
    "false",
  ]),
  bug(
    "a read trusts that flushed writes still stand",
    "a flushed transaction is rolled back, and then reads its own write",
    ["transaction/attempt.ts", "view.confirmFlushed =", "view.unused ="],
  ),
  bug("a savepoint is not undone", "a savepoint fails", ["transaction/savepoints.ts", "this.undo(cell)", "{}"]),
  bug(
    "a remembered head is read as if it were fresh",
    "a transaction that lost its primary locks it again, after its ledger was packed",
    ["transaction/locks.ts", "this.heldHead(cell) !== undefined", "this.ledger.recent.get(cell)?.held !== undefined"],
  ),
  bug("a flush overtakes an earlier read", "a read is not awaited until a later write is flushed", [
    "transaction/attempt.ts",
    "const earlierReads = view.callsSoFar();",
    "const earlierReads = undefined;",
  ]),
  bug("a row read shows a later write", "a read is not awaited until a later write is flushed", [
    "transaction/scan.ts",
    "if (own.length === 0) return cells;",
    "own.push(...(buffer?.within(row) ?? []));",
  ]),
  bug("an undo forgets a row delete that came late", "a row delete is not awaited until a later savepoint has failed", [
    "transaction/savepoints.ts",
    "[...earlier, { write, scope }, ...later]",
    "later.length > 0 ? steps : [...earlier, { write, scope }]",
  ]),
];
