import { bug, type PlantedBug } from "./bug.js";

/** Serializable transactions, locking reads, flushes and savepoints. */
export const modeBugs: PlantedBug[] = [
  bug("serializable reads are not validated", "two serializable transactions each change what the other read", [
    "commit/check.ts",
    "work.isSerializable && view.reads",
    "false",
  ]),
  bug("a refresh does not check earlier reads", "a locking read finds a change to both it and an earlier read", [
    "read/view.ts",
    "await this.reads?.validate(",
    "void (",
  ]),
  bug(
    "a read trusts that flushed writes still stand",
    "a flushed transaction is rolled back, and then reads its own write",
    ["transaction/attempt.ts", "view.flushed(() => locks.confirm());", "view.flushed(async () => {});"],
  ),
  bug("a savepoint is not undone", "a savepoint fails", ["transaction/savepoints.ts", "this.undo(cell)", "{}"]),
  bug(
    "a remembered head is read as if it were fresh",
    "a transaction that lost its primary locks it again, after its ledger was packed",
    ["commit/locks.ts", "this.heldHead(cell) !== undefined", "this.ledger.recent.get(cell)?.held !== undefined"],
  ),
  bug("a flush overtakes an earlier read", "a read is not awaited until a later write is flushed", [
    "transaction/attempt.ts",
    "await earlierCalls;",
    "",
  ]),
  bug("a row read shows a later write", "a read is not awaited until a later write is flushed", [
    "transaction/scan.ts",
    "if (own.length === 0) return cells;",
    "own.push(...(buffer?.within(row) ?? []));",
  ]),
  bug("an undo forgets a row delete that came late", "a row delete is not awaited until a later savepoint has failed", [
    "transaction/savepoints.ts",
    "[...earlier, write, ...later]",
    "later.length > 0 ? steps : [...earlier, write]",
  ]),
  bug(
    "a head that was asked for before a refresh is read at the new snapshot",
    "test/hazards/isolation.test.ts",
    [
      "read/view.ts",
      "const { session, moment, ready } = this;\n    // Most",
      "let { session, moment, ready } = this;\n    // Most",
    ],
    [
      "read/view.ts",
      "if (stored instanceof Promise) stored = await stored;",
      "stored = await stored; ({ moment, ready } = this);",
    ],
  ),
  bug("only the first page of a range is validated", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "if (!edge) return;",
    "return;",
  ]),
  bug("a flush forgets a write that was made while it ran", "test/hazards/own-writes.test.ts", [
    "transaction/buffer.ts",
    "if (this.get(write.cell) === write) this.set(",
    "this.set(",
  ]),
  bug("only the last lock says whether a transaction has changes", "test/hazards/own-writes.test.ts", [
    "commit/locks.ts",
    "this.changes ||= changed;",
    "this.changes = changed;",
  ]),
  bug("a flush keeps the heads of earlier locking reads", "test/hazards/own-writes.test.ts", [
    "read/view.ts",
    "this.confirmFlushed = confirm;\n    this.forgetHeads();",
    "this.confirmFlushed = confirm; this.heads.clear();",
  ]),
  bug("an outer savepoint does not know the cells of an inner one", "test/hazards/own-writes.test.ts", [
    "transaction/savepoints.ts",
    'else for (let each = scope; each; each = each.outer) if (each.state === "open") each.touched.push(cell);',
    "else if (scope) scope.touched.push(cell);",
  ]),
  bug("the ledger forgets that a cell was written after its locking read", "test/hazards/notifications.test.ts", [
    "commit/ledger.ts",
    "    entry.changed ||= changed;\n",
    "",
  ]),
  bug(
    "locking reads made together move the snapshot only if the first cell changed",
    "test/hazards/isolation.test.ts",
    [
      "transaction/locking-reads.ts",
      "heads.some((held) => !held || changedSince(held.head, reader.ts))",
      "heads.some((held) => !held) || (heads[0] && changedSince(heads[0].head, reader.ts))",
    ],
  ),
  bug("the check of a scanned range ignores locks on cells with no write yet", "test/hazards/isolation.test.ts", [
    "read/read-set.ts",
    "await Promise.all(heads.map(check));",
    "await Promise.all(heads.filter(({ head }) => head.writes.length > 0).map(check));",
  ]),
  bug("a task left running by a failed savepoint still writes", "test/hazards/own-writes.test.ts", [
    "transaction/savepoints.ts",
    "    // A task that the failed function left running.\n    if (scope?.isUndone) return;\n",
    "",
  ]),
  bug(
    "the write of a job that a failed savepoint's task has started is left out in silence",
    "test/library/savepoints.test.ts",
    ["transaction/draft.ts", "if (this.isLeftOver) throw leftOver();", ""],
  ),
  bug("a savepoint inside a failed one holds up a flush", "test/library/savepoints.test.ts", [
    "transaction/savepoints.ts",
    "if (each.isUndone) this.open.delete(each);",
    "void each;",
  ]),
  bug("a read by a failed savepoint counts as one from outside", "test/library/savepoints.test.ts", [
    "transaction/savepoints.ts",
    "areUndone(readers) || ",
    "",
  ]),
];
