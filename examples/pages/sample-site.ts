import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";

const topics = ["arabica", "robusta", "roasting", "grinding", "espresso", "filter", "milk", "water", "scales", "cups"];

/** Writes a small site in which every page links home and to two others, and every fifth has a copy. */
export function writeSampleSite(folder: string, pageCount = 40): void {
  mkdirSync(folder, { recursive: true });
  const topic = (page: number): string => topics[page % topics.length] as string;
  const link = (page: number): string => `<a href="page-${page}.html">on ${topic(page)}</a>`;
  writeFileSync(join(folder, "index.html"), `<title>Coffee</title>${link(0)}`);
  for (let page = 0; page < pageCount; page++) {
    const links = `<a href="./">Home</a> ${link((page + 1) % pageCount)} ${link(Math.floor(page / 3))}`;
    const html = `<title>Notes on ${topic(page)}</title><p>Note ${page} is about ${topic(page * 7)}.</p>${links}`;
    writeFileSync(join(folder, `page-${page}.html`), html);
    if (page % 5 === 0) writeFileSync(join(folder, `page-${page}-print.html`), html);
  }
}
