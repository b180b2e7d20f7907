import { isDeepStrictEqual } from "node:util";
import type { Reads, Table } from "percolator-kv";
import { concurrently } from "../concurrently.js";
import { readPageFile } from "../pages/folder.js";
import { parsePage } from "../pages/parse.js";
import { counted, printable, reportSkip, withProgress } from "../terminal.js";
import type { Stage } from "./stage.js";

interface Loaded {
  readonly name: string;
  readonly hash: string;
  readonly links: Map<string, string>;
}

/** By row, then column. */
type Cells = Map<string, Map<string, unknown>>;

const pagesAtOnce = 16;

export async function webPages(stage: Stage, folder: string, paths: string[]): Promise<void> {
  const { db } = stage;
  const duplicates = stage.table<{ canonical: string; copies: number }>("duplicates");
  const inlinks = stage.table<Record<string, string>>("inlinks");
  const pages: Loaded[] = [];

  const loading = concurrently(pagesAtOnce, paths, async (path) => {
    const file = await readPageFile(folder, path, reportSkip);
    if (!file) return;
    const { name, hash } = file;
    const { links } = parsePage(file);
    await db.transaction(async (tx) => {
      // Two copies that load at once both write this row, so one of them runs again and sees the other.
      const { canonical = name, copies = 0 } = (await tx.getRow(duplicates, hash)) ?? {};
      tx.setRow(duplicates, hash, { canonical: [name, canonical].sort()[0], copies: copies + 1 });
      for (const [target, text] of links) tx.set(inlinks, target, name, text);
    });
    pages.push({ name, hash, links });
  });
  await withProgress(() => `${pages.length} of ${paths.length} pages`, loading);
  if (pages.length === 0) throw new Error(`None of the pages in "${folder}" could be read.`);

  await using snapshot = await db.snapshot();
  const [clusters, linked] = await Promise.all([cellsOf(snapshot, duplicates), cellsOf(snapshot, inlinks)]);
  const expected = recompute(pages);
  const copies = counted(pages.length - clusters.size, "duplicate");
  const links = counted(
    [...linked.values()].reduce((sum, row) => sum + row.size, 0),
    "link",
  );
  stage.check(
    isDeepStrictEqual(clusters, expected.clusters),
    `the duplicates table equals a recomputation (${copies})`,
  );
  stage.check(isDeepStrictEqual(linked, expected.linked), `the inverted link table equals a recomputation (${links})`);
  printMostLinked(pages, linked);
}

async function cellsOf(reads: Reads, table: Table<object>): Promise<Cells> {
  const cells: Cells = new Map();
  for await (const { row, column, value } of reads.scan(table as Table)) put(cells, row, column, value);
  return cells;
}

function put(cells: Cells, row: string, column: string, value: unknown): void {
  cells.set(row, (cells.get(row) ?? new Map()).set(column, value));
}

/** The same two tables, from one plain loop. */
function recompute(pages: Loaded[]): { clusters: Cells; linked: Cells } {
  const [clusters, linked]: [Cells, Cells] = [new Map(), new Map()];
  for (const { name, hash, links } of pages.toSorted((a, b) => (a.name < b.name ? -1 : 1))) {
    if (!clusters.has(hash)) put(clusters, hash, "canonical", name);
    put(clusters, hash, "copies", Number(clusters.get(hash)?.get("copies") ?? 0) + 1);
    for (const [target, text] of links) put(linked, target, name, text);
  }
  return { clusters, linked };
}

function printMostLinked(pages: Loaded[], linked: Cells): void {
  const names = new Set(pages.map(({ name }) => name));
  const best = [...linked].filter(([name]) => names.has(name)).sort(([, a], [, b]) => b.size - a.size);
  console.log(best.length > 0 ? "   The most linked pages:" : "   None of these pages links to another.");
  for (const [name, from] of best.slice(0, 5)) console.log(`   ${String(from.size).padStart(6)}  ${printable(name)}`);
}
