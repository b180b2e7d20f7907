import type { Database, Table } from "percolator-kv";
import { concurrently } from "../concurrently.js";
import { listPages, type OnSkip, type PageFile, readPageFile } from "../pages/folder.js";
import { analyse, forward, rank } from "./derive.js";
import { anchorWords, inlinks, pages, warnings, words } from "./tables.js";

// The job that observers replace: it computes the index from scratch, in memory. It has no use for the pages' bytes
// or the observers' records, so it stores only the tables that searches read.

/** For each table, its cells by row and column. */
export type Index = Map<Table<object>, Map<string, Map<string, unknown>>>;

const cellsPerTransaction = 2000;
const transactionsAtOnce = 4;

export async function computeIndex(folder: string, onSkip: OnSkip): Promise<Index> {
  const index: Index = new Map([pages, words, inlinks, anchorWords, warnings].map((table) => [table, new Map()]));
  const put = (table: Table<object>, column: string, cells: Iterable<[string, unknown]>): void => {
    const rows = index.get(table);
    for (const [row, value] of cells) rows?.set(row, (rows.get(row) ?? new Map()).set(column, value));
  };
  const canonicals = new Map<string, PageFile>();
  const duplicateOf = new Map<string, string>();
  for (const file of await readByRank(folder, onSkip)) {
    const canonical = canonicals.get(file.hash);
    if (canonical) duplicateOf.set(file.name, canonical.name);
    else canonicals.set(file.hash, file);
  }
  put(pages, "duplicateOf", duplicateOf);
  for (const file of canonicals.values()) {
    const found = analyse(file);
    const forwarded = forward(file.name, found.links, duplicateOf);
    put(pages, "title", [[file.name, found.title]]);
    put(words, file.name, found.words);
    put(warnings, file.name, found.warnings);
    put(inlinks, file.name, forwarded.inlinks);
    put(anchorWords, file.name, forwarded.anchorWords);
  }
  return index;
}

async function readByRank(folder: string, onSkip: OnSkip): Promise<PageFile[]> {
  const all: { file: PageFile; order: Buffer }[] = [];
  await concurrently(16, await listPages(folder, onSkip), async (path) => {
    const file = await readPageFile(folder, path, onSkip);
    if (file) all.push({ file, order: Buffer.from(rank(file.name)) });
  });
  return all.sort((a, b) => a.order.compare(b.order)).map(({ file }) => file);
}

/** Writes into an empty database: blind, in key order, with several transactions under way. */
export function storeIndex(db: Database, index: Index): Promise<void> {
  return concurrently(transactionsAtOnce, batchesOf(index), (batch) =>
    db.transaction((tx) => {
      for (const [table, row, column, value] of batch) tx.set(table as Table, row, column, value);
    }),
  );
}

function* batchesOf(index: Index): Generator<[Table<object>, string, string, unknown][]> {
  let batch: [Table<object>, string, string, unknown][] = [];
  for (const [table, rows] of index) {
    for (const row of [...rows.keys()].sort()) {
      for (const [column, value] of rows.get(row) ?? []) {
        if (batch.push([table, row, column, value]) < cellsPerTransaction) continue;
        yield batch;
        batch = [];
      }
    }
  }
  yield batch;
}
