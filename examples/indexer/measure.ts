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

const goalRatio = 100;
/** "Does not grow", with room for noise. Work that grew with the corpus would take ten times as long. */
const goalGrowth = 1.5;

async function timed(work: () => Promise<unknown>): Promise<number> {
  const startedMs = performance.now();
  await work();
  return performance.now() - startedMs;
}

/** From the changed file on disk until a search in a new snapshot finds its new paragraph. */
async function timeEdit(db: Database, folder: string, path: string, serial: number): Promise<number> {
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

async function measureBatch(folder: string, store: string) {
  await using db = await open(store);
  const startedMs = performance.now();
  const index = await computeIndex(folder, reportSkip);
  const computeMs = performance.now() - startedMs;
  await storeIndex(db, index);
  const batchMs = performance.now() - startedMs;
  const cells = [...index.values()].flatMap((rows) => [...rows.values()]).reduce((sum, row) => sum + row.size, 0);
  return { cells, computeMs, batchMs };
}

async function measureObservers(folder: string, store: string, edited: string[]) {
  await using db = await open(store);
  await startIndexWorker(db);
  const sync = () => loadFolder(db, folder, reportSkip).then(() => db.settled({ timeoutMs: Infinity }));
  const firstMs = await withProgress(() => counted(db.stats().observerRuns, "observer run"), timed(sync));
  const editsMs: number[] = [];
  for (const [serial, path] of edited.entries()) {
    editsMs.push(await timeEdit(db, folder, path, serial));
    await db.settled();
  }
  editsMs.sort((a, b) => a - b);
  const medianMs = editsMs[Math.floor(editsMs.length / 2)] ?? 0;
  return { firstMs, medianMs, worstMs: editsMs.at(-1) ?? 0, rescanMs: await timed(sync) };
}

async function measure(source: string, paths: string[], edited: string[]) {
  console.log(`Measuring ${counted(paths.length, "page")}`);
  const scratch = scratchFolder();
  const folder = join(scratch, "pages");
  for (const path of paths) cpSync(join(source, path), join(folder, path), { dereference: true });
  const batch = await measureBatch(folder, join(scratch, "batch"));
  return { pages: paths.length, ...batch, ...(await measureObservers(folder, join(scratch, "observers"), edited)) };
}

function report(sizes: Awaited<ReturnType<typeof measure>>[]): void {
  const line = (label: string, figure: (size: (typeof sizes)[number]) => number): void => {
    console.log(label.padEnd(48), ...sizes.map((size) => Math.round(figure(size)).toLocaleString("en").padStart(9)));
  };
  line("Pages", (size) => size.pages);
  line("Cells in the index", (size) => size.cells);
  line("One changed page until searchable, median (ms)", (size) => size.medianMs);
  line("  the slowest (ms)", (size) => size.worstMs);
  line("Batch job (ms)", (size) => size.batchMs);
  line("  of that, reading and computing (ms)", (size) => size.computeMs);
  line("Batch job / one changed page", (size) => size.batchMs / size.medianMs);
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
    // The same pages are edited at both sizes.
    const edited = Array.from({ length: edits }, (_, at) => tenth[Math.floor((at * tenth.length) / edits)] as string);
    const small = await measure(pages, tenth, edited);
    const large = await measure(pages, all, edited);
    console.log(`\n${cpus().length} x ${cpus()[0]?.model}, Node ${process.version}, load ${loadavg()[1]?.toFixed(1)}`);
    report([small, large]);
    const isMet = large.batchMs >= goalRatio * large.medianMs && large.medianMs <= goalGrowth * small.medianMs;
    const goal = `${goalRatio} times shorter than the batch job, and at most ${goalGrowth} times as long as on a tenth`;
    console.log(`\nGoal (${goal}): ${isMet ? "met" : "MISSED"}`);
    if (!isMet) process.exitCode = 1;
  });

await runCommand(program);
