import { once } from "node:events";
import { Command } from "commander";
import { type Database, open, type PercolatorError } from "percolator-kv";
import { listPages } from "../pages/folder.js";
import { pageName } from "../pages/names.js";
import { counted, positiveInteger, printable, reportSkip, runCommand, withProgress } from "../terminal.js";
import { wordsOf } from "./derive.js";
import { loadFolder } from "./load.js";
import { startIndexWorker } from "./observers.js";
import { linksTo, search } from "./search.js";
import { files, warnings } from "./tables.js";

const program = new Command("npm run indexer --")
  .description("Keeps a searchable index of a folder of HTML pages.")
  .option("--store <target>", "a folder or a URL (default: PERCOLATOR_STORE, or ./percolator-data)")
  .configureHelp({ showGlobalOptions: true });

const openStore = (create: boolean): Promise<Database> =>
  open(program.opts().store ?? process.env.PERCOLATOR_STORE ?? "./percolator-data", { create });

program
  .command("index <folder>")
  .description("bring the index up to date with the folder")
  .action(async (folder: string) => {
    // A mistyped folder would otherwise delete every page from the index.
    if ((await listPages(folder, () => {})).length === 0) throw new Error(`There are no HTML pages in "${folder}".`);
    await using db = await openStore(true);
    await db.retryFailures();
    await startIndexWorker(db);
    const runs = (): string => counted(db.stats().observerRuns, "observer run");
    const changes = await withProgress(runs, loadFolder(db, folder, reportSkip));
    await withProgress(runs, db.settled({ timeoutMs: Infinity }));
    await using snapshot = await db.snapshot();
    for await (const { column } of snapshot.scanRow(warnings, "cut")) {
      console.error(
        `${printable(column)} is not fully indexed: too many words, links or open tags, or no usable encoding.`,
      );
    }
    const summary = Object.entries(changes).map(([kind, count]) => `${count} ${kind}`);
    console.log(`Pages: ${summary.join(", ")}. The index is up to date after ${runs()}.`);
  });

program
  .command("search <words...>")
  .description("list the best pages that have all the words")
  .option("--limit <count>", "the most pages to list", positiveInteger, 10)
  .action(async (terms: string[], { limit }: { limit: number }) => {
    const query = terms.join(" ");
    if (wordsOf(query).length === 0) throw new Error("The query has no letters or digits to search for.");
    await using db = await openIndex();
    await using snapshot = await db.snapshot();
    const hits = await search(snapshot, query, limit);
    for (const { page, title, score } of hits) console.log(printable(`${score.toFixed(2)}  ${page}  ${title}`));
    if (hits.length === 0) console.log("No page has all of those words.");
  });

program
  .command("links <page>")
  .description("list the links to a page, such as guide/intro.html, and to its duplicates")
  .action(async (page: string) => {
    await using db = await openIndex();
    await using snapshot = await db.snapshot();
    let count = 0;
    for await (const { from, text } of linksTo(snapshot, pageName(page))) {
      console.log(printable(`${from}  ${text}`));
      count++;
    }
    if (count === 0) console.log("No page links there.");
  });

program
  .command("work")
  .description("share the indexing with other processes, until Ctrl-C")
  .action(async () => {
    await using db = await openStore(true);
    await startIndexWorker(db);
    console.log("Working. Ctrl-C stops.");
    await once(process, "SIGINT");
  });

async function openIndex(): Promise<Database> {
  const advice = "Make an index with: npm run indexer -- index FOLDER";
  const db = await openStore(false).catch((error: PercolatorError) => {
    throw error.code === "INVALID_ARGUMENT" ? new Error(`${error.message} ${advice}`) : error;
  });
  if ((await db.list(files, { limit: 1 })).rows.length > 0) return db;
  await db.close();
  throw new Error(`This store has no index yet. ${advice}`);
}

await runCommand(program);
