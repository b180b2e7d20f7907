import { rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { computeIndex, storeIndex } from "../../examples/indexer/batch.js";
import { loadFolder } from "../../examples/indexer/load.js";
import { startIndexWorker } from "../../examples/indexer/observers.js";
import { linksTo, search } from "../../examples/indexer/search.js";
import * as tables from "../../examples/indexer/tables.js";
import { writeSampleSite } from "../../examples/pages/sample-site.js";
import { seededRandom } from "../../src/testing/seeded-random.js";
import { all, faultySite, openForTest, seeds } from "../recipes/under-faults.js";
import { scratchFolder } from "../servers/programs.js";
import { checkIndexer } from "./indexer-check/check.js";
import { compareWithScratch } from "./indexer-check/compare.js";
import { editAtRandom } from "./indexer-check/edits.js";

const noSkips = (path: string) => expect.unreachable(`${path} was skipped`);

async function indexed(pageCount?: number) {
  const [db, folder] = [await openForTest(), scratchFolder()];
  if (pageCount) writeSampleSite(folder, pageCount);
  await startIndexWorker(db);
  const sync = async (pages: Record<string, string | null> = {}) => {
    for (const [name, html] of Object.entries(pages)) {
      if (html === null) rmSync(join(folder, name));
      else writeFileSync(join(folder, name), html);
    }
    const before = db.stats();
    const changes = await loadFolder(db, folder, noSkips);
    await db.settled();
    return { ...changes, commits: db.stats().commits - before.commits };
  };
  const find = async (query: string) => (await search(await db.snapshot(), query)).map(({ page }) => page);
  return { db, folder, sync, find, links: async (page: string) => all(linksTo(await db.snapshot(), page)) };
}

test("links and their words follow the canonical page, and deleting every page leaves nothing", async () => {
  const { db, sync, find, links } = await indexed();
  const body = "<title>Tea</title>green leaves";
  await sync({ "tea.html": body, "tea-print.html": body, "home.html": '<a href="tea-print.html">hot drink</a>' });
  expect([await find("GREEN leaves"), await find("green coffee")]).toEqual([["tea.html"], []]);
  expect(await find("drink")).toEqual(["tea.html", "home.html"]);
  expect(await links("tea.html")).toEqual([{ from: "home.html", text: "hot drink" }]);

  await sync({ "t.html": body });
  expect(await find("green drink")).toEqual(["t.html"]);
  for (const page of ["t.html", "tea.html"])
    expect(await links(page)).toEqual([{ from: "home.html", text: "hot drink" }]);
  await sync({ "t.html": null, "tea.html": "black leaves" });
  expect([await find("green drink"), await find("black"), await links("tea.html")]).toEqual([
    ["tea-print.html"],
    ["tea.html"],
    [],
  ]);
  await sync({ "tea-print.html": null });
  expect(await find("drink")).toEqual(["home.html"]);

  await sync({ "tea.html": null, "home.html": null });
  const now = await db.snapshot();
  for (const table of Object.values(tables)) expect(await all(now.scan(table))).toEqual([]);
});

test("an unchanged folder costs no commit, and an edit to the most linked page as many at ten times the size", async () => {
  const commits: number[] = [];
  for (const pageCount of [5, 50]) {
    const { db, sync } = await indexed(pageCount);
    await sync();
    expect(await sync()).toMatchObject({ added: 0, edited: 0, deleted: 0, commits: 0 });
    const edit = await sync({ "index.html": '<title>Coffee, revised</title><a href="page-1.html">next</a>' });
    expect(edit).toMatchObject({ added: 0, edited: 1, deleted: 0 });
    commits.push(edit.commits);
    expect(db.stats().conflicts, "every page has the same words and links home").toBe(0);
  }
  expect(commits).toEqual([6, 6]);
});

test("broken pages, and one that takes several flushes, stop nothing", async () => {
  const { db, folder, sync, find } = await indexed();
  await sync({
    "empty.html": "",
    "refused.html": '<meta charset="iso-2022-kr">text',
    "odd\n%41#.HTML": `\0<a href="%00%ff${"é".repeat(9000)}">&#xd800;__proto__ ${"w".repeat(9000)}`,
    "large.html": Array.from({ length: 10_100 }, (_, at) => `w${at}`).join(" "),
  });
  expect([await find("w10099"), await find("__proto__")]).toEqual([["large.html"], ["odd\n%41#.HTML"]]);
  expect((await compareWithScratch(db, folder)).differences).toEqual([]);
});

test("the batch job stores the same index, and the comparison notices a wrong, an extra and a missing cell", async () => {
  const [db, folder] = [await openForTest(), scratchFolder()];
  writeSampleSite(folder);
  await storeIndex(db, await computeIndex(folder, noSkips));
  expect((await compareWithScratch(db, folder)).differences).toEqual([]);
  await db.transaction((tx) => {
    tx.set(tables.words, "coffee", "index.html", 2);
    tx.set(tables.words, "tea", "index.html", 1);
    tx.delete(tables.inlinks, "index.html", "page-1.html");
  });
  expect((await compareWithScratch(db, folder)).differences).toHaveLength(3);
});

test.each(seeds.slice(0, 1))(
  "with random edits under faults, the index equals a recomputation (seed %i)",
  async (seed) => {
    const { db, crashingWorkers } = await faultySite(seed);
    const [folder, random] = [scratchFolder(), seededRandom(seed)];
    writeSampleSite(folder, 6);
    const edit = async (times: number) => {
      for (let time = 0; time < times; time++) {
        await editAtRandom(folder, 2, random);
        await loadFolder(db, folder, noSkips);
      }
    };
    await Promise.all([edit(15), crashingWorkers(5, startIndexWorker), crashingWorkers(5, startIndexWorker)]);
    await startIndexWorker(db);
    for (let round = 0; round < 3; round++) {
      await edit(6);
      await db.settled();
      expect((await compareWithScratch(db, folder)).differences).toEqual([]);
    }
  },
);

test("with random edits and workers killed, the index equals a recomputation (seed 1)", async () => {
  const pages = scratchFolder();
  writeSampleSite(pages, 80);
  const results = await all(checkIndexer({ pages, seed: 1, rounds: 1, pairs: 1, edits: 20, maxLifeMs: 80 }));
  expect(results).toMatchObject([{ differences: [] }]);
  expect(results[0].cells).toBeGreaterThan(1000);
  expect(results[0].killedWithWorkLeft).toBeGreaterThan(0);
}, 120_000);
