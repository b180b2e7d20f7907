import type { Reads } from "percolator-kv";
import { wordsOf } from "./derive.js";
import { anchorWords, inlinks, pages, words } from "./tables.js";

export interface Hit {
  readonly page: string;
  readonly title: string;
  readonly score: number;
}

/** A link that uses a word says more about a page than the page's own use of it. */
const anchorWeight = 3;

/** The best pages that have every word of the query, in their text or in the links to them. */
export async function search(reads: Reads, query: string, limit = 10): Promise<Hit[]> {
  const counts = await Promise.all([...new Set(wordsOf(query))].map((word) => countsOf(reads, word)));
  const scoreOf = (page: string): number =>
    counts.reduce((sum, each) => sum + Math.log1p(each.get(page) ?? 0) / Math.log1p(each.size), 0);
  const ranked = [...(counts[0]?.keys() ?? [])]
    .filter((page) => counts.every((each) => each.has(page)))
    .map((page) => ({ page, score: scoreOf(page) }))
    .sort((a, b) => b.score - a.score);
  const hits: Hit[] = [];
  for (const { page, score } of ranked) {
    if (hits.length === limit) break;
    // Links also lead to pages that we do not have.
    const title = await reads.get(pages, page, "title");
    if (title !== undefined) hits.push({ page, title, score });
  }
  return hits;
}

async function countsOf(reads: Reads, word: string): Promise<Map<string, number>> {
  const counts = new Map<string, number>();
  for await (const { column, value } of reads.scanRow(words, word)) counts.set(column, value);
  for await (const { value: targets } of reads.scanRow(anchorWords, word)) {
    for (const target of targets) counts.set(target, (counts.get(target) ?? 0) + anchorWeight);
  }
  return counts;
}

/** The links to a page and to its duplicates. */
export async function* linksTo(reads: Reads, page: string): AsyncGenerator<{ from: string; text: string }> {
  const canonical = (await reads.get(pages, page, "duplicateOf")) ?? page;
  for await (const { column, value } of reads.scanRow(inlinks, canonical)) yield { from: column, text: value };
}
