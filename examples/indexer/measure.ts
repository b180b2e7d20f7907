import { appendFileSync, cpSync } from "node:fs";
import { cpus, loadavg } from "node:os";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Command } from "commander";
import { type Database, open } from "percolator-kv";
import { listPages, readPageFile } from "../pages/folder.js";
import { counted, positiveInteger, reportSkip, runCommand, scratchFolder, withProgress } from "../terminal.js";
import { computeIndex, storeIndex } from "./batch.js";
import { loadFolder, putPage } from "./load.js";
import { startIndexWorker } from "./observers.js";
import { search } from "./search.js";

/** One size of corpus, and its figures. */
interface Size {
  readonly db: Database;
  readonly folder: string;
  readonly pages: number;
  readonly cells: number;
  readonly computeMs: number;
  readonly batchMs: number;
  readonly firstMs: number;
  readonly rescanMs: number;
  readonly editsMs: number[];
}

const goalRatio = 100;
/** "Does not grow", with room for noise. Work that grew with the corpus would take ten times as long. */
const goalGrowth = 1.5;

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}

/** From the changed file on disk until a search in a new snapshot finds its new paragraph. */
async function timeEdit({ db, folder }: Size, path: string, serial: number): Promise<number> {
  const word = `edit${serial}marker`;
  appendFileSync(join(folder, path), `<p>This paragraph, ${word}, is new, and has <a href="index.html">a link</a>.`);
  const isSearchable = async (): Promise<boolean> => {
    await using snapshot = await db.snapshot();
    return (await search(snapshot, word)).length > 0;
  };
  return timed(async () => {
    const file = await readPageFile(folder, path, reportSkip);
    if (file) await putPage(db, file);
    for (const deadline = Date.now() + 30_000; !(await isSearchable()); await sleep(1)) {
      if (Date.now() > deadline) throw new Error(`An edit at the end of ${path} did not become searchable.`);
    }
  });
}

async function measureBatch(folder: string): Promise<Pick<Size, "cells" | "computeMs" | "batchMs">> {
  await using db = await open(scratchFolder());
  const startedMs = performance.now();
  const index = await computeIndex(folder, reportSkip);
  const computeMs = performance.now() - startedMs;
  await storeIndex(db, index);
  const batchMs = performance.now() - startedMs;
  const cells = [...index.values()].flatMap((rows) => [...rows.values()]).reduce((sum, row) => sum + row.size, 0);
  return { cells, computeMs, batchMs };
}

/** Copies the pages, times the batch job on them, and then has the observers build their index in `db`. */
async function prepare(db: Database, source: string, paths: string[]): Promise<Size> {
  const folder = scratchFolder();
  for (const path of paths) cpSync(join(source, path), join(folder, path), { dereference: true });
  console.log(`${counted(paths.length, "page")}: the batch job`);
  const batch = await measureBatch(folder);
  console.log(`${counted(paths.length, "page")}: the observers`);
  await startIndexWorker(db);
  const sync = () => loadFolder(db, folder, reportSkip).then(() => db.settled({ timeoutMs: Infinity }));
  const firstMs = await withProgress(() => counted(db.stats().observerRuns, "observer run"), timed(sync));
  return { db, folder, pages: paths.length, ...batch, firstMs, rescanMs: await timed(sync), editsMs: [] };
}

function medianMs({ editsMs }: Size): number {
  return editsMs.toSorted((a, b) => a - b)[Math.floor(editsMs.length / 2)] as number;
}

function report(sizes: Size[]): void {
  const line = (label: string, figure: (size: Size) => number): void => {
    console.log(label.padEnd(48), ...sizes.map((size) => Math.round(figure(size)).toLocaleString("en").padStart(9)));
  };
  console.log(`\n${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[1]?.toFixed(1)}`);
  line("Pages", (size) => size.pages);
  line("Cells in the index", (size) => size.cells);
  line("One changed page until searchable, median (ms)", medianMs);
  line("  the slowest (ms)", (size) => Math.max(...size.editsMs));
  line("Batch job (ms)", (size) => size.batchMs);
  line("  of that, reading and computing (ms)", (size) => size.computeMs);
  line("Batch job / one changed page", (size) => size.batchMs / medianMs(size));
  line("First build by the observers (ms)", (size) => size.firstMs);
  line("Looking through the folder for changes (ms)", (size) => size.rescanMs);
}

const program = new Command("npm run indexer:measure --")
  .description("Times one changed page against a rebuild, on a tenth of a folder and on all of it (embedded store).")
  .option("--pages <folder>", "the pages, which are copied", "/usr/share/doc/postgresql-doc-15/html")
  .option("--edits <count>", "how many edits to time at each size", positiveInteger, 41)
  .action(async ({ pages, edits }: { pages: string; edits: number }) => {
    const all = await listPages(pages, reportSkip);
    if (all.length < 10) throw new Error(`Ten pages or more are needed, and "${pages}" has ${all.length}.`);
    const tenth = all.filter((_, at) => at % 10 === 9);
    await using smallDb = await open(scratchFolder());
    await using largeDb = await open(scratchFolder());
    const small = await prepare(smallDb, pages, tenth);
    const large = await prepare(largeDb, pages, all);
    // The same edits at both sizes, by turns, so that warming up and the machine's load favour neither.
    for (let serial = 0; serial < edits; serial++) {
      const path = tenth[Math.floor((serial * tenth.length) / edits)] as string;
      for (const size of [small, large]) {
        size.editsMs.push(await timeEdit(size, path, serial));
        await size.db.settled();
      }
    }
    report([small, large]);
    const isMet = large.batchMs >= goalRatio * medianMs(large) && medianMs(large) <= goalGrowth * medianMs(small);
    const goal = `${goalRatio} times shorter than the batch job, and at most ${goalGrowth} times as long as on a tenth`;
    console.log(`\nGoal (${goal}): ${isMet ? "met" : "MISSED"}`);
    if (!isMet) process.exitCode = 1;
  });

await runCommand(program);
