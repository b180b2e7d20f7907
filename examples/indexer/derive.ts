import { key } from "percolator-kv";
import { addLink, parsePage } from "../pages/parse.js";

// What a page adds to the index. These are pure, so the observers and the batch job share them.

/** Both keep what one page writes within the size of a value. */
const maxWords = 100_000;
const maxAnchorWords = 20_000;

export interface Analysis {
  readonly title: string;
  readonly links: Map<string, string>;
  readonly words: Map<string, number>;
  readonly warnings: Map<string, true>;
}

/** For pages and queries alike. A long word counts as several, and so does text in a script without spaces. */
export function wordsOf(text: string): string[] {
  const folded = text
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\u00ad\u200b]/g, "")
    .replace(/[\p{Ideographic}\p{sc=Hiragana}\p{sc=Katakana}]/gu, " $& ");
  return folded.match(/[\p{L}\p{N}\p{M}_]{1,32}/gu) ?? [];
}

export function analyse(file: { path: string; bytes: Uint8Array }): Analysis {
  const { title, text, links, isCut } = parsePage(file);
  const warnings = new Map<string, true>(isCut ? [["cut", true]] : []);
  const words = new Map<string, number>();
  for (const word of wordsOf(text)) {
    if (words.size < maxWords || words.has(word)) words.set(word, (words.get(word) ?? 0) + 1);
    else warnings.set("cut", true);
  }
  return { title, links, words, warnings };
}

/** Orders the pages of a cluster by their UTF-8 bytes. The first, which has the shortest name, is canonical. */
export function rank(page: string): string {
  return key(page.length, page);
}

/** Points a page's links at canonical pages, and inverts their anchor text. */
export function forward(
  page: string,
  links: ReadonlyMap<string, string>,
  duplicateOf: ReadonlyMap<string, string | undefined>,
): { inlinks: Map<string, string>; anchorWords: Map<string, string[]> } {
  const inlinks = new Map<string, string>();
  for (const [target, text] of links) addLink(inlinks, duplicateOf.get(target) ?? target, text);
  inlinks.delete(page);
  const pairs = [...inlinks].flatMap(([target, text]) => [...new Set(wordsOf(text))].map((word) => ({ word, target })));
  const anchorWords = new Map<string, string[]>();
  for (const { word, target } of pairs.slice(0, maxAnchorWords)) {
    const targets = anchorWords.get(word) ?? [];
    targets.push(target);
    anchorWords.set(word, targets);
  }
  return { inlinks, anchorWords };
}
