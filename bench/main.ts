import { join } from "node:path";
import { Command, InvalidArgumentError, Option } from "commander";
import { build, root } from "./build.js";
import { compare } from "./compare.js";
import { comparisons } from "./comparisons.js";
import type { Settings } from "./contender.js";
import { type Cost, costs } from "./costs.js";
import { writeDocs } from "./report/docs.js";
import { describeRun } from "./report/run.js";
import { costText, resultText } from "./report/text.js";
import type { Result } from "./result.js";

interface Options extends Omit<Settings, "buildFolder"> {
  readonly only?: string[];
  readonly json?: boolean;
  readonly writeDocs?: boolean;
}

const names = [...comparisons.map(({ name }) => name), ...Object.keys(costs)];

function parseNames(text: string): string[] {
  const unknown = text.split(",").find((name) => !names.includes(name));
  if (unknown !== undefined) throw new InvalidArgumentError(`"${unknown}" is not one of ${names.join(", ")}.`);
  return text.split(",");
}

function numberFrom(least: number, most: number, kind: "number" | "whole number"): (text: string) => number {
  return (text) => {
    const value = Number(text);
    if (value >= least && value <= most && (kind === "number" || Number.isInteger(value))) return value;
    throw new InvalidArgumentError(`Expected a ${kind} from ${least} to ${most}.`);
  };
}

const options = new Command("npm run bench --")
  .description("Starts servers, and measures this library against what users have today.")
  .option("--only <names>", `some of these, with commas between: ${names.join(", ")}`, parseNames)
  .option("--seconds <number>", "the length of a round", numberFrom(0.01, 60, "number"), 1.5)
  .option("--rounds <number>", "rounds for each side, after warming up", numberFrom(1, 100, "whole number"), 5)
  .option("--rows <number>", "accounts or records", numberFrom(1000, 100_000, "whole number"), 10_000)
  .option("--profile", "profile our side in one more round, into .scratch/NAME.cpuprofile", false)
  .option("--json", "print JSON, and the text on standard error")
  .addOption(
    new Option("--write-docs", "rewrite the figures and the chart in docs/benchmarks.md")
      .conflicts("only")
      .implies({ profile: true }),
  )
  .parse()
  .opts<Options>();

// Servers and folders are cleaned up on exit, which a signal would skip.
for (const signal of ["SIGINT", "SIGTERM"]) process.on(signal, () => process.exit(1));

const settings: Settings = { ...options, buildFolder: build() };
const print = options.json ? console.error : console.log;
const isWanted = (name: string): boolean => options.only?.includes(name) ?? !name.endsWith("-bare");

const results: Result[] = [];
for (const comparison of comparisons.filter(({ name }) => isWanted(name))) {
  const result = await compare(comparison, settings);
  results.push(result);
  print(resultText(result));
}
const measuredCosts: Cost[] = [];
for (const [name, measure] of Object.entries(costs)) {
  if (isWanted(name)) measuredCosts.push(...(await measure(settings)));
}
for (const cost of measuredCosts) print(costText(cost));

const run = describeRun(settings, results, measuredCosts);
if (options.json) console.log(JSON.stringify(run, null, 2));
if (options.writeDocs) writeDocs(run, join(root, "docs"));
