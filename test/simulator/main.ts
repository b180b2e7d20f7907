import { randomInt } from "node:crypto";
import { Command } from "commander";
import { positive, seedNumber } from "./arguments.js";
import { loadLibrary } from "./library.js";
import { report } from "./report.js";
import { cpuSeconds, search } from "./search.js";
import { addCounts, type Counts } from "./world.js";

const options = new Command("simulate")
  .description("Runs the library under faults in virtual time, one seed after another, and checks every history.")
  .option("--seed <n>", "the first seed, and by itself the only one (default: a random one)", seedNumber)
  .option("--minutes <m>", "go on for this long (default: 1, without --seed or --transactions)", positive)
  .option("--transactions <n>", "go on until this many have run", positive)
  .option("--trace", "print every store call of each seed")
  .parse()
  .opts<{ seed?: number; minutes?: number; transactions?: number; trace?: boolean }>();

const firstSeed = options.seed ?? randomInt(900_000_000);
const minutes = options.minutes ?? (options.transactions ? Infinity : options.seed === undefined ? 1 : 0);
const library = await loadLibrary();
const counts: Counts = {};
const startedMs = performance.now();
const startedCpu = cpuSeconds();
let transactions = 0;
let seed = firstSeed;
let reportedMs = startedMs;

function progress(): string {
  const rate = Math.round(transactions / (cpuSeconds() - startedCpu)).toLocaleString("en");
  return `Seeds ${firstSeed} to ${seed - 1}: ${transactions.toLocaleString("en")} transactions, ${rate} per CPU-second`;
}

for await (const { scenario, result } of search(library, firstSeed, options.trace)) {
  seed++;
  if (options.trace) console.log(result.trace.join("\n"));
  if (result.violation) {
    console.log(`Seed ${scenario.seed} fails. ${result.violation.kind}: ${result.violation.message}\nShrinking…`);
    console.log(await report(library, scenario, result.violation));
    console.log(`Repeat it with: npm run simulate -- --seed ${scenario.seed}`);
    process.exitCode = 1;
    break;
  }
  transactions += result.transactions;
  addCounts(counts, result.counts);
  if (performance.now() - reportedMs > 30_000) {
    reportedMs = performance.now();
    console.log(progress());
  }
  if (performance.now() - startedMs >= minutes * 60_000 || transactions >= (options.transactions ?? Infinity)) break;
}

if (!process.exitCode) {
  for (const name of Object.keys(counts).sort())
    console.log(name.padEnd(24), counts[name].toLocaleString("en").padStart(12));
  console.log(`${progress()}, no violation.`);
}
