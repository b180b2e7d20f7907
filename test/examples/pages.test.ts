import { mkdirSync, symlinkSync, truncateSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { analyse, wordsOf } from "../../examples/indexer/derive.js";
import { listPages, readPageFile } from "../../examples/pages/folder.js";
import { pageName } from "../../examples/pages/names.js";
import { scratchFolder } from "../servers/programs.js";

const read = (html: string | Buffer, path = "guide/page.html") => analyse({ path, bytes: Buffer.from(html) });
const wordsIn = (html: string | Buffer) => [...read(html).words.keys()];

test.each([
  ["UTF-8, undeclared", Buffer.from("<title>Café œuf</title>"), "Café œuf"],
  ["UTF-8 with a mark that overrules", Buffer.from('\ufeff<meta charset="koi8-r"><title>Café</title>'), "Café"],
  ["UTF-16LE", Buffer.from("\ufeff<title>Café</title>", "utf16le"), "Café"],
  ["UTF-16BE", Buffer.from("\ufeff<title>Café</title>", "utf16le").swap16(), "Café"],
  ["Latin-1", Buffer.from("<META CHARSET=ISO-8859-1><TITLE>Caf\xe9 \x9cuf</TITLE>", "latin1"), "Café œuf"],
  [
    "Shift JIS",
    Buffer.from(
      '<meta http-equiv="Content-Type" content="text/html; charset=Shift_JIS"><title>\x93\xfa\x96\x7b',
      "latin1",
    ),
    "日本",
  ],
  [
    "an XML declaration",
    Buffer.from('<?xml version="1.0" encoding="ISO-8859-1"?><title>Caf\xe9</title>', "latin1"),
    "Café",
  ],
  ["an unknown encoding", Buffer.from('<meta charset="klingon"><title>Café</title>'), "Café"],
])("a page in %s is read", (_, bytes, title) => {
  expect(read(bytes).title).toBe(title);
});

test.each(["iso-2022-kr", "x-user-defined", "utf-7", "utf-32"])("a page that declares %s stops nothing", (label) => {
  expect(() => read(`<meta charset="${label}"><title>x</title>`)).not.toThrow();
});

test.each([
  ["other.html#part", "guide/other.html"],
  ["  ../a%20b/caf%C3%A9.html?print=1\n", "a b/café.html"],
  ["100%.html", "guide/100%.html"],
  ["a&amp;b.html", "guide/a&b.html"],
  ["/../../top.html", "top.html"],
  ["sub\\", "guide/sub/index.html"],
  ["HTTP://user:secret@Example.ORG:80/x?q=1#y", "http://example.org/x?q=1"],
  ["//example.org", "https://example.org/"],
  ...["#top", "", "page.html", "mailto:a@example.org", "javascript:go()", "http://[", "data:,x"].map((href) => [href]),
])("the link %j leads to %j", (href, target?: string) => {
  expect([...read(`<A HREF="${href}">x</A>`).links.keys()]).toEqual(target ? [target] : []);
});

test("links follow the first <base>, and a path's own odd characters", () => {
  const targets = (html: string, path?: string) => [...read(html, path).links.keys()];
  expect(targets('<a href="a.html"></a><base href="../v2/"><base href="/v3/">')).toEqual(["v2/a.html"]);
  expect(targets('<base href="http://["><a href="a.html">')).toEqual(["guide/a.html"]);
  expect(targets('<a href="a.html">', "c#/50%25?/x.html")).toEqual(["c#/50%25?/a.html"]);
});

test("anchor texts are gathered for each target, also from unclosed links and images", () => {
  const { links } = read(
    '<a href=a>One <b>two</b><a href=b><img alt="Logo"></a> out <a href=a#x>Three</a><a href=a>Three',
  );
  expect(Object.fromEntries(links)).toEqual({ "guide/a": "One two | Three", "guide/b": "Logo" });
});

test("words are what a reader sees", () => {
  const html =
    "<script>if (a<b) no()</script><style>no{}</style><!-- no --><p><b>W</b>ord<td>hy&shy;phen</p>CAFE\u0301 日本";
  expect(wordsIn(html)).toEqual(["word", "hyphen", "café", "日", "本"]);
  expect(wordsIn("</div></a><p <b>one <i>two</b> <a href='three")).toEqual(["one", "two"]);
  expect(wordsIn("<script src=x.js /></script><svg><style/><title/></svg>seen")).toEqual(["seen"]);
});

test("very long links and words get short keys that stay distinct", () => {
  const [one, two] = ["1", "2"].map((end) => `${"é".repeat(5000)}${end}`);
  const { links, words } = read(`<a href="/${one}"></a><a href="/${two}"></a>${"𐐀".repeat(5000)}`);
  expect([...links.keys()]).toEqual([pageName(one), pageName(two)]);
  expect([...words.keys()]).toEqual([...new Set(wordsOf("𐐀".repeat(5000)))]);
  expect(words.size).toBe(2);
  for (const key of [...links.keys(), ...words.keys()]) expect(Buffer.byteLength(key)).toBeLessThanOrEqual(400);
});

test.each([
  ["unclosed tags", () => "<div>".repeat(500_000)],
  ["links", () => Array.from({ length: 10_001 }, (_, at) => `<a href=${at}></a>`).join("")],
  ["words", () => Array.from({ length: 100_001 }, (_, at) => at).join(" ")],
])("a page with too many %s is indexed in part, and marked", (_, html) => {
  const { words, warnings } = read(`start ${html()}`);
  expect([words.has("start"), warnings.has("cut")]).toEqual([true, true]);
});

test("a folder's pages are found whatever their case, and those that cannot be used are reported", async () => {
  const folder = scratchFolder();
  mkdirSync(join(folder, "dir.html"));
  for (const name of ["A.HTML", "b.Htm", "dir.html/c.xhtml", "d.txt", "huge.html"])
    writeFileSync(join(folder, name), "");
  truncateSync(join(folder, "huge.html"), 9 * 2 ** 20);
  symlinkSync("nowhere", join(folder, "dangling.html"));
  symlinkSync(".", join(folder, "loop.html"));
  const skipped: string[] = [];
  const names: unknown[] = [];
  const onSkip = (path: string) => skipped.push(path);
  for (const path of await listPages(folder, onSkip)) names.push((await readPageFile(folder, path, onSkip))?.name);
  expect(names.filter(Boolean)).toEqual(["A.HTML", "b.Htm", "dir.html/c.xhtml"]);
  expect(skipped).toEqual(["dangling.html", "huge.html", "loop.html"]);
});
