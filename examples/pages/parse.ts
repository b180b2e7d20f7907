import { readMarkup } from "./markup.js";
import { baseUrl, linkTarget, pageName } from "./names.js";

export interface Page {
  readonly title: string;
  readonly text: string;
  /** Each other page that this one links to, with the anchor texts of those links. */
  readonly links: Map<string, string>;
  /** Part of the page was left out: it passed a limit, or could not be decoded. */
  readonly isCut: boolean;
}

const maxLinks = 10_000;
const maxLabelLength = 200;
const labelSeparator = " | ";

/** Any bytes give a page, however broken their markup. */
export function parsePage({ path, bytes }: { path: string; bytes: Uint8Array }): Page {
  const markup = readMarkup(bytes);
  const { title, text, baseHref, anchors } = markup;
  const base = baseUrl(path, baseHref);
  const name = pageName(path);
  const links = new Map<string, string>();
  let { isCut } = markup;
  for (const anchor of anchors) {
    const target = linkTarget(anchor.href, base);
    if (target === undefined || target === name) continue;
    if (links.size < maxLinks || links.has(target)) addLink(links, target, label(anchor.text));
    else isCut = true;
  }
  return { title: label(title), text, links, isCut };
}

/** Adds an anchor text to those that the target has already. */
export function addLink(links: Map<string, string>, target: string, text: string): void {
  const texts = new Set([links.get(target) ?? "", text].flatMap((each) => each.split(labelSeparator)));
  texts.delete("");
  links.set(target, label([...texts].join(labelSeparator)));
}

function label(text: string): string {
  return text.replace(/\s+/g, " ").trim().slice(0, maxLabelLength);
}
