import assert from "node:assert/strict";
import type { Database, KeyPart, ListOptions, Table, Transaction } from "../../src/index.js";
import { hasDuplicate, hitsOf, indexes } from "./index-model.js";
import type { IndexProgram, IndexStep, Listing } from "./index-programs.js";

type Rows = Map<string, Record<string, unknown>>;

/** The simulator runs these programs too, on its own copy of the library. */
type Library = Pick<typeof import("../../src/index.js"), "table" | "DuplicateKeyError"> &
  Pick<typeof import("../../src/admin/index.js"), "check">;

/** Writers need not know of the indexes. */
type Tables = { declared: Table; plain: Table };

const planned = new Error("planned");

async function agreeOnPages(tx: Transaction, plain: Table, rows: Rows, listing: Listing) {
  const hits = hitsOf(rows, listing);
  let cursor: string | undefined;
  do {
    const page = await tx.list(plain, { ...listing, cursor } as ListOptions);
    assert.deepEqual(page.rows, hits.splice(0, listing.limit));
    cursor = page.cursor;
    assert.equal(cursor !== undefined, hits.length > 0);
  } while (cursor);
}

async function perform(
  tx: Transaction,
  tables: Tables,
  rows: Rows,
  built: Set<string>,
  step: IndexStep,
): Promise<void> {
  const { declared, plain } = tables;
  const put = (row: string, columns: Record<string, unknown>) => {
    const kept = Object.entries({ ...rows.get(row), ...columns }).filter(([, value]) => value !== undefined);
    if (kept.length > 0) rows.set(row, Object.fromEntries(kept));
    else rows.delete(row);
  };
  switch (step.kind) {
    case "list":
      if (step.listing.index === undefined || built.has(step.listing.index))
        await agreeOnPages(tx, plain, rows, step.listing);
      return;
    case "find": {
      const finding = tx.find(declared, step.index, [step.part as KeyPart]);
      if (!built.has(step.index)) return assert.rejects(finding, /ensureIndexes/);
      return assert.deepEqual(await finding, hitsOf(rows, { index: step.index, prefix: [step.part] } as Listing)[0]);
    }
    case "setRow":
      put(step.row, step.columns);
      return tx.setRow(plain, step.row, step.columns);
    case "delete":
      put(step.row, { [step.column]: undefined });
      return tx.delete(plain, step.row, step.column);
    case "deleteRow":
      rows.delete(step.row);
      return tx.deleteRow(plain, step.row);
    case "flush":
      return tx.flush();
    case "savepoint": {
      const scope = step.throws ? new Map(rows) : rows;
      const inside = async () => {
        for (const inner of step.steps) await perform(tx, tables, scope, built, inner);
        if (step.throws) throw planned;
      };
      return tx.savepoint(inside).catch((error) => (error === planned ? undefined : Promise.reject(error)));
    }
  }
}

export async function runIndexProgram(library: Library, clients: Database[], { startsBuilt, actions }: IndexProgram) {
  const [declared, plain]: Table[] = [library.table("t", { indexes }), library.table("t")];
  const isRefused = (work: Promise<unknown>) =>
    work.then(
      () => false,
      (error) => error instanceof library.DuplicateKeyError || Promise.reject(error),
    );
  let rows: Rows = new Map();
  const built = new Set<string>();
  const build = { client: 0, action: { kind: "build" } } as const;
  for (const { client, action } of [...(startsBuilt ? [build] : []), ...actions, build]) {
    const db = clients[client];
    if (action.kind === "build") {
      assert.equal(await isRefused(db.ensureIndexes(declared)), hasDuplicate(rows));
      for (const name of Object.keys(indexes)) if (name !== "byU" || !hasDuplicate(rows)) built.add(name);
    } else if (action.kind === "drop") {
      assert.equal(await db.dropIndex(plain, "byU"), built.delete("byU"));
    } else {
      let draft = rows;
      const work = async (tx: Transaction) => {
        draft = new Map(rows);
        for (const step of action.steps) await perform(tx, { declared, plain }, draft, built, step);
      };
      const refused = await isRefused(db.transaction(work, action.options));
      assert.equal(refused, built.has("byU") && hasDuplicate(draft));
      if (!refused) rows = draft;
    }
  }
  for (const index of built)
    await clients[1].transaction((tx) => agreeOnPages(tx, plain, rows, { index, limit: 100 } as Listing));
  assert.deepEqual((await library.check(clients[0])).messages, []);
}
