import type { Page } from "./contract.js";
import { keyId } from "./key-range.js";

/** Joins the pages that each shard gave for one scan into a page with no gap. */
export function mergePages(pages: readonly Page[], scan: { reverse: boolean; limit: number }): Page {
  const all = pages
    .flatMap((page) => page.records.map((record) => ({ id: keyId(record), record })))
    .sort((a, b) => (a.id < b.id === scan.reverse ? 1 : -1))
    .map(({ record }) => record);
  // Past the end of an unfinished page, that shard may hold records that we have not seen.
  const edges = new Set(pages.filter((page) => page.more).map((page) => page.records.at(-1)));
  const complete = edges.size === 0 ? all.length : all.findIndex((record) => edges.has(record)) + 1;
  const records = all.slice(0, Math.min(complete, scan.limit));
  return { records, more: edges.size > 0 || records.length < all.length };
}
