import fc from "fast-check";
import {
  type Database,
  DuplicateKeyError,
  type KeyPart,
  type ListOptions,
  type Transaction,
  table,
} from "percolator-kv";
import { check } from "percolator-kv/admin";
import { expect, test } from "vitest";
import { hasDuplicate, hitsOf, indexes } from "./index-model.js";
import { type IndexProgram, type IndexStep, indexProgram, type Listing } from "./index-programs.js";
import type { NewSite } from "./site.js";

type Rows = Map<string, Record<string, unknown>>;

const declared = table("t", { indexes });
/** Writers need not know of the indexes. */
const plain = table("t");
const planned = new Error("planned");

async function agreeOnPages(tx: Transaction, rows: Rows, listing: Listing) {
  const hits = hitsOf(rows, listing);
  let cursor: string | undefined;
  do {
    const page = await tx.list(plain, { ...listing, cursor } as ListOptions);
    expect(page.rows).toEqual(hits.splice(0, listing.limit));
    cursor = page.cursor;
    expect(cursor !== undefined).toBe(hits.length > 0);
  } while (cursor);
}

async function perform(tx: Transaction, rows: Rows, built: Set<string>, step: IndexStep): Promise<void> {
  const put = (row: string, columns: Record<string, unknown>) => {
    const kept = Object.entries({ ...rows.get(row), ...columns }).filter(([, value]) => value !== undefined);
    if (kept.length > 0) rows.set(row, Object.fromEntries(kept));
    else rows.delete(row);
  };
  switch (step.kind) {
    case "list":
      if (step.listing.index === undefined || built.has(step.listing.index)) await agreeOnPages(tx, rows, step.listing);
      return;
    case "find": {
      const finding = tx.find(declared, step.index, [step.part as KeyPart]);
      if (!built.has(step.index)) return expect(finding).rejects.toThrow("ensureIndexes");
      return expect(await finding).toEqual(hitsOf(rows, { index: step.index, prefix: [step.part] } as Listing)[0]);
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
        for (const inner of step.steps) await perform(tx, scope, built, inner);
        if (step.throws) throw planned;
      };
      return tx.savepoint(inside).catch((error) => (error === planned ? undefined : Promise.reject(error)));
    }
  }
}

async function isRefused(work: Promise<unknown>) {
  return work.then(
    () => false,
    (error) => error instanceof DuplicateKeyError || Promise.reject(error),
  );
}

async function runProgram(clients: Database[], { startsBuilt, actions }: IndexProgram) {
  let rows: Rows = new Map();
  const built = new Set<string>();
  const build = { client: 0, action: { kind: "build" } } as const;
  for (const { client, action } of [...(startsBuilt ? [build] : []), ...actions, build]) {
    const db = clients[client];
    if (action.kind === "build") {
      expect(await isRefused(db.ensureIndexes(declared))).toBe(hasDuplicate(rows));
      for (const name of Object.keys(indexes)) if (name !== "byU" || !hasDuplicate(rows)) built.add(name);
    } else if (action.kind === "drop") {
      expect(await db.dropIndex(plain, "byU")).toBe(built.delete("byU"));
    } else {
      let draft = rows;
      const work = async (tx: Transaction) => {
        draft = new Map(rows);
        for (const step of action.steps) await perform(tx, draft, built, step);
      };
      const refused = await isRefused(db.transaction(work, action.options));
      expect(refused).toBe(built.has("byU") && hasDuplicate(draft));
      if (!refused) rows = draft;
    }
  }
  for (const index of built)
    await clients[1].transaction((tx) => agreeOnPages(tx, rows, { index, limit: 100 } as Listing));
  expect((await check(clients[0])).messages).toEqual([]);
}

export function testIndexesAgainstModel(newSite: NewSite, numRuns: number) {
  const seed = Number(process.env.SEED ?? 1);
  test(`indexes and pages agree with plain rows (SEED=${seed})`, async () => {
    const property = fc.asyncProperty(indexProgram, async (program) => {
      const site = newSite();
      const tuning = { pageRecords: program.pageRecords };
      const clients = [await site.client({ tuning }), await site.client({ tuning })];
      await runProgram(clients, program).finally(() => Promise.all(clients.map((db) => db.close())));
    });
    await fc.assert(property, { seed, numRuns: Number(process.env.RUNS ?? numRuns), includeErrorInReport: true });
  });
}
