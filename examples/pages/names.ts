import { createHash } from "node:crypto";
import { unescape as percentDecode } from "node:querystring";

/** Two names and a table's name fit in the 900 bytes that every store allows for a key. */
const maxNameBytes = 400;
/** A longer `<base>` is ignored, since every link would pay for it. */
const maxBaseLength = 2048;
/** The folder is read as the root of a site. Nothing is fetched. */
const site = "https://site.invalid";

/** The key for a path or URL. A very long one keeps its start, and a hash stands for the rest. */
export function pageName(text: string): string {
  const bytes = Buffer.from(text);
  if (bytes.length <= maxNameBytes) return text;
  return `${bytes.toString("utf8", 0, maxNameBytes - 50)}…${createHash("sha256").update(bytes).digest("base64url")}`;
}

/** What the links of the page at `path` are relative to. */
export function baseUrl(path: string, baseHref = ""): string {
  const own = `${site}/${path.split("/").map(encodeURIComponent).join("/")}`;
  return (baseHref.length <= maxBaseLength && URL.parse(baseHref, own)?.href) || own;
}

/** The name of the page that a link leads to: a path in the folder, or a URL elsewhere. Other links have none. */
export function linkTarget(href: string, base: string): string | undefined {
  const url = URL.parse(href, base);
  if (url?.protocol !== "https:" && url?.protocol !== "http:") return undefined;
  if (url.origin !== site) return pageName(url.origin + url.pathname + url.search);
  const path = url.pathname.endsWith("/") ? `${url.pathname}index.html` : url.pathname;
  return pageName(percentDecode(path.replace(/\/+/g, "/").slice(1)));
}
