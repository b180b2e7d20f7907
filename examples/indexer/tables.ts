import { table } from "percolator-kv";

/** Its columns are the names of pages. Only a page's own observers write its column, so no two pages conflict. */
type ByPage<Value> = Record<string, Value>;

// The input, which the loader writes. The row is a page.
export const files = table<{ hash: string }>("web.files");
export const contents = table<{ file: { path: string; bytes: Uint8Array } }>("web.contents");

// The index, which searches read.
/** Row: a page. A canonical page has a title, and any other names the canonical one. */
export const pages = table<{ title: string; duplicateOf: string }>("web.pages");
/** Row: a word. Value: how often the page has it. */
export const words = table<ByPage<number>>("web.words");
/** Row: a canonical page, or a target that is no page of ours. Value: the anchor text of the links to it. */
export const inlinks = table<ByPage<string>>("web.inlinks");
/** Row: a word. Value: the targets of the page's links that have it in their anchor text. */
export const anchorWords = table<ByPage<string[]>>("web.anchor-words");
/** Row: `"cut"`, for pages that were indexed only in part. */
export const warnings = table<ByPage<true>>("web.warnings");

// The observers' own records.
/** Row: a content hash. Column: a page's `rank`. Value: the page, and which page it takes for canonical. */
export const duplicates = table<Record<string, { page: string; canonical: string }>>("web.duplicates");
/** Row: a page. `hash` is there while the page is canonical, and `links` are as the page has them. */
export const stages = table<{ hash: string; links: Map<string, string> }>("web.stages");
/** Row: a link's target, before forwarding. */
export const referrers = table<ByPage<true>>("web.referrers");
/** Row: a page. Column: a table. Value: the page's cells there, by row. */
export const written = table<Record<string, Map<string, unknown>>>("web.written");
/** Never written, only notified. Row: a content hash. */
export const clusters = table<{ members: never }>("web.clusters");
