import { execFile } from "node:child_process";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { open, table } from "percolator-kv";
import { expect, test, vi } from "vitest";
import { writeSampleSite } from "../../examples/pages/sample-site.js";
import { choosePages } from "../../examples/tour/choose-pages.js";
import { crashes } from "../../examples/tour/crashes.js";
import { Stage } from "../../examples/tour/stage.js";
import { openForTest } from "../recipes/under-faults.js";
import { scratchFolder } from "../servers/programs.js";

const root = join(import.meta.dirname, "../..");

/** As npm runs a script that the user typed in the folder `from`. */
function run(example: string, args: string[], from = root) {
  const options = { cwd: root, env: { ...process.env, INIT_CWD: from } };
  return new Promise<{ code: unknown; out: string }>((resolve) => {
    execFile(
      process.execPath,
      ["--import", "tsx", `examples/${example}/main.ts`, ...args],
      options,
      (error, out, err) => resolve({ code: error ? error.code : 0, out: out + err }),
    );
  });
}

test.concurrent("the tour passes beside a user's data, and leaves it alone", async () => {
  const from = scratchFolder();
  writeSampleSite(join(from, "site"), 10);
  writeFileSync(join(from, "site/BROKEN.HTM"), Buffer.from("\xff\xfe<a\x00<<", "latin1"));
  const accounts = table<{ balance: number }>("accounts");
  await using db = await open(join(from, "data"));
  await db.transaction((tx) => tx.set(accounts, "wang", "balance", 1));
  const { code, out } = await run("tour", ["--store", "data", "--pages", "site"], from);
  expect(out).toMatch(
    /wang has 70 and li has 80.*\d+ rolled forward, \d+ rolled back.*14 pages.*2 duplicates.*12 {2}index.html/s,
  );
  expect([code, out.match(/ok: /g)?.length]).toEqual([0, 6]);
  expect(await db.transaction((tx) => tx.get(accounts, "wang", "balance"))).toBe(1);
}, 120_000);

test.concurrent("the indexer's commands index, search and list links", async () => {
  const from = scratchFolder();
  writeSampleSite(join(from, "site"), 3);
  const indexer = (...args: string[]) => run("indexer", [...args, "--store", "data"], from);
  expect(await indexer("index", "site")).toEqual({ code: 0, out: expect.stringContaining("5 added") });
  expect((await indexer("search", "note", "ROBUSTA")).out).toMatch(/^\S+ {2}page-1.html {2}Notes on robusta\n/);
  expect((await indexer("links", "page-1.html")).out).toBe("page-0.html  on robusta\n");
}, 120_000);

test.concurrent("the retrieval example runs", async () => {
  const { code, out } = await run("retrieval", []);
  expect([code, out.match(/embedding/g)?.length]).toEqual([0, 4]);
  expect(out).toMatch(/match: Refunds take 14.*match: Refunds take 5.*match: Parcels/s);
});

test.concurrent.each([
  ["tour", ["--store", "ftp://me:secret@127.0.0.1"], expect.stringMatching(/^error: The scheme ftp:(?!.*secret).*\n$/)],
  ["indexer", ["index", "src/base"], 'error: There are no HTML pages in "src/base".\n'],
])("%s %j fails with one plain line", async (example, args, out) => {
  expect(await run(example, args)).toEqual({ code: 1, out });
});

test("a folder with no pages, or none at all, is refused", async () => {
  await expect(choosePages("nowhere")).rejects.toThrow('"nowhere" is not a folder.');
  await expect(choosePages(scratchFolder())).rejects.toThrow("There are no HTML pages");
});

test("where npm has no manual, the tour says so and generates pages", async () => {
  vi.stubEnv("npm_execpath", join(scratchFolder(), "bin/npm-cli.js"));
  const { paths, description } = await choosePages(undefined).finally(vi.unstubAllEnvs);
  expect([paths.length, description]).toEqual([49, expect.stringContaining("generated")]);
});

test("the tour's checks fail when money vanishes and an acknowledged transfer is lost", async () => {
  const log = vi.spyOn(console, "log").mockImplementation(() => {});
  const stage = new Stage(await openForTest());
  await crashes(
    stage,
    ({ accounts, owners }, acknowledge) => {
      const stealing = stage.db.transaction((tx) => tx.set(accounts, owners[0], "balance", 0));
      void stealing.then(() => acknowledge("never written"));
      let kill = () => {};
      const ended = new Promise<void>((resolve) => {
        kill = resolve;
      });
      return { kill, ended };
    },
    1,
  );
  log.mockRestore();
  expect(stage.failures).toBe(3);
});
