import { appendFileSync, copyFileSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { listPages } from "../../../examples/pages/folder.js";

/** Makes `count` random changes to a folder, of the kinds that move pages between clusters and links between pages. */
export async function editAtRandom(folder: string, count: number, random: () => number) {
  const paths = (await listPages(folder, () => {})).map((path) => join(folder, path));
  const below = (limit: number) => Math.floor(random() * limit);
  // Half of the picks go to a few pages, so that changes pile up on one another.
  const pick = () => paths[below(2) === 0 ? paths.length - 1 - below(Math.min(4, paths.length)) : below(paths.length)];
  const add = (beside: string, stem: string) => {
    const path = join(dirname(beside), `${stem}${below(1000)}.html`);
    if (paths.includes(path)) return add(beside, `${stem}x`);
    paths.push(path);
    return path;
  };
  const forget = (path: string) => paths.splice(paths.indexOf(path), 1)[0];
  const home = paths.find((path) => basename(path) === "index.html");
  const edits: ((path: string) => void)[] = [
    (path) => appendFileSync(path, `<p>fresh${below(50)} words`),
    (path) => appendFileSync(path, `<a href="${encodeURIComponent(basename(pick()))}#part">see${below(50)} this</a>`),
    (path) => writeFileSync(path, readFileSync(path).subarray(0, below(3000))),
    (path) => writeFileSync(path, readFileSync(pick())),
    // A shorter name takes over as canonical, and a longer one joins as a duplicate.
    (path) => copyFileSync(path, add(path, "c")),
    (path) => copyFileSync(path, add(path, "a-copy-with-a-longer-name-than-any-other-page-has-")),
    (path) => copyFileSync(home && paths.includes(home) ? home : path, add(path, "h")),
    (path) => renameSync(path, add(forget(path), "moved")),
    (path) => paths.length > 2 && rmSync(forget(path)),
  ];
  for (let made = 0; made < count; made++) edits[below(edits.length)](pick());
}
