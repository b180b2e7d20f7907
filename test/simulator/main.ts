import { randomInt } from "node:crypto";
import { Command, InvalidArgumentError } from "commander";
import { drawScenario } from "./draw.js";
import { loadLibrary } from "./library.js";
import { report } from "./report.js";
import { simulate } from "./simulate.js";
import { addCounts, type Counts } from "./world.js";

function positive(text: string): number {
  if (!(Number(text) > 0 && Number.isFinite(Number(text))))
    throw new InvalidArgumentError("It must be a positive number.");
  return Number(text);
}

function seedNumber(text: string): number {
  if (!/^\d{1,9}$/.test(text)) throw new InvalidArgumentError("It must be a whole number of at most 9 digits.");
  return Number(text);
}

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
const { stackTraceLimit } = Error;
const library = await loadLibrary();
const counts: Counts = {};
const startedMs = performance.now();
const startedCpu = process.cpuUsage();
let transactions = 0;
let seed = firstSeed;
let reportedMs = startedMs;

function progress(): string {
  const { user, system } = process.cpuUsage(startedCpu);
  const rate = Math.round(transactions / ((user + system) / 1e6)).toLocaleString("en");
  return `Seeds ${firstSeed} to ${seed - 1}: ${transactions.toLocaleString("en")} transactions, ${rate} per CPU-second`;
}

do {
  const scenario = drawScenario(seed++);
  // Faults cause many errors, and only a failed seed's are worth the time that a stack takes.
  Error.stackTraceLimit = 0;
  const result = await simulate(library, scenario, options.trace);
  Error.stackTraceLimit = stackTraceLimit;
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
} while (performance.now() - startedMs < minutes * 60_000 && transactions < (options.transactions ?? Infinity));

if (!process.exitCode) {
  for (const name of Object.keys(counts).sort())
    console.log(name.padEnd(24), counts[name].toLocaleString("en").padStart(12));
  console.log(`${progress()}, no violation.`);
}
