import { decodeBuffer } from "encoding-sniffer";
import { Parser } from "htmlparser2";

/** What a reader sees of a page. */
export interface Markup {
  title: string;
  text: string;
  baseHref: string | undefined;
  anchors: { href: string; text: string }[];
  /** Reading stopped early. */
  isCut: boolean;
}

/** The parser slows down with every tag that is left open. */
const maxDepth = 10_000;
const hiddenTags = new Set(["script", "style", "template"]);
/** These can lie inside a word. Every other tag ends one. */
const inlineTags = new Set("b big em font i mark s small span strong sub sup tt u wbr".split(" "));

/** Reads any bytes as HTML, in the encoding that they declare, or else UTF-8. */
export function readMarkup(bytes: Uint8Array): Markup {
  const page: Markup = { title: "", text: "", baseHref: undefined, anchors: [], isCut: false };
  let anchor: Markup["anchors"][number] | undefined;
  let title: "ahead" | "open" | "passed" = "ahead";
  let depth = 0;
  let hidden = 0;
  const ontext = (text: string): void => {
    if (hidden > 0) return;
    page.text += text;
    if (anchor) anchor.text += text;
    if (title === "open") page.title += text;
  };
  const parser: Parser = new Parser({
    ontext,
    onopentag(tag, { href, alt }) {
      page.isCut ||= ++depth > maxDepth;
      if (page.isCut) parser.pause();
      if (!inlineTags.has(tag)) ontext(" ");
      if (hiddenTags.has(tag)) hidden++;
      if (hidden > 0) return;
      if (tag === "title" && title === "ahead") title = "open";
      if (tag === "base") page.baseHref ??= href;
      if (tag === "a" || tag === "area") {
        anchor = href === undefined ? undefined : { href, text: "" };
        if (anchor) page.anchors.push(anchor);
      }
      if (alt) ontext(`${alt} `);
    },
    onclosetag(tag) {
      depth--;
      if (hiddenTags.has(tag)) hidden--;
      if (tag === "title") title = "passed";
      if (tag === "a" || tag === "area") anchor = undefined;
      if (!inlineTags.has(tag)) ontext(" ");
    },
  });
  try {
    parser.end(decodeBuffer(Buffer.from(bytes), { defaultEncoding: "utf-8" }));
  } catch {
    // Such as an encoding that browsers refuse too. Trying again would not help.
    page.isCut = true;
  }
  return page;
}
