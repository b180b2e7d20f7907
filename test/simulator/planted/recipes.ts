import { bug, type PlantedBug } from "./bug.js";

/** Recipes. */
export const recipeBugs: PlantedBug[] = [
  bug("the steps of a recipe wait only for the first one of their transaction", "test/hazards/recipes.test.ts", [
    "recipes/in-turn.ts",
    "lastSteps.set(tx, done);",
    "if (!lastSteps.has(tx)) lastSteps.set(tx, done);",
  ]),
  bug("a refused indexed write leaves its cell written", "test/hazards/recipes.test.ts", [
    "recipes/indexed-column.ts",
    "tx.savepoint(async () => {",
    "Promise.resolve().then(async () => {",
  ]),
  bug("a fold writes its total only if that has grown", "test/hazards/recipes.test.ts", [
    "recipes/counter.ts",
    "if (total !== value)",
    "if (total > value)",
  ]),
  bug("an outbox delivers without locking its key", "test/hazards/recipes.test.ts", [
    "recipes/outbox.ts",
    "tx.getForUpdate(positions",
    "tx.get(positions",
  ]),
  bug("an outbox makes a new idempotency key for each delivery", "test/hazards/recipes.test.ts", [
    "recipes/outbox.ts",
    "...next, signal }",
    "...next, idempotencyKey: randomUUID(), signal }",
  ]),
  bug("a delete that overtakes an indexed write leaves its keys claimed", "test/hazards/recipes.test.ts", [
    "recipes/indexed-column.ts",
    "last && last !== own",
    "false",
  ]),
  bug("a backup leaves out that a column has computed indexes", "test/recipes/indexed-column.test.ts", [
    "admin/export.ts",
    "of computedIndexes(catalogue))",
    "of [])",
  ]),
  bug("a backup has the computed indexes of a later moment", "test/hazards/recipes.test.ts", [
    "admin/export.ts",
    "of computedIndexes(catalogue))",
    "of computedIndexes(await readControl(session)))",
  ]),
  bug("a restore keeps the computed keys of an output that it leaves out", "test/hazards/recipes.test.ts", [
    "admin/restore.ts",
    "this.cleared.has(definition.table)",
    "false",
  ]),
  bug("a computed index is emptied while writers still use it", "test/hazards/recipes.test.ts", [
    "entries/registry.ts",
    "if (known?.isDropping) throw beingDropped(known);",
    "",
  ]),
  bug("a slow drop deletes the entries of a namesake", "test/hazards/recipes.test.ts", [
    "indexes/drop.ts",
    "isStillDue && !(await isStillDue())",
    "false",
  ]),
  bug("a message is captured only in its turn", "test/hazards/recipes.test.ts", [
    "recipes/outbox.ts",
    "write(String(sequence));",
    "tx.set(messages, key, String(sequence), { idempotencyKey: randomUUID(), message });",
  ]),
  bug("an enqueue that a rerun cuts short rejects unhandled", "test/hazards/recipes.test.ts", [
    "recipes/in-turn.ts",
    "    return done;\n  });",
    "    return done;\n  }).then();",
  ]),
  bug("what a failed savepoint left running counts as a missing await", "test/hazards/recipes.test.ts", [
    "transaction/draft.ts",
    "if (this.isLeftOver) return;",
    "",
  ]),
  bug("a snapshot from before a drop takes the old entries for a namesake's", "test/hazards/recipes.test.ts", [
    "entries/upkeep.ts",
    "isNewer(index) || ",
    "",
  ]),
];
