import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { profileParts } from "../profile.js";
import type { Result, SideResult } from "../result.js";
import { chart } from "./chart.js";
import { figureNames, percent, ratioPhrase, rounded, targetPhrase, withSpread } from "./phrases.js";
import type { Run } from "./run.js";

const figuresPattern = /(?<=<!-- figures -->\n).*(?=<!-- end of figures -->)/s;

/** Rewrites the chart, and what stands between the markers of the page. */
export function writeDocs(run: Run, docsFolder: string): void {
  const path = join(docsFolder, "benchmarks.md");
  const page = readFileSync(path, "utf8");
  if (!figuresPattern.test(page)) throw new Error(`${path} has lost the markers around its figures.`);
  mkdirSync(join(docsFolder, "images"), { recursive: true });
  writeFileSync(join(docsFolder, "images/bench.svg"), chart(run.results));
  writeFileSync(
    path,
    page.replace(figuresPattern, () => figures(run)),
  );
  // The linter wants the tables aligned.
  execFileSync("npx", ["--no", "biome", "format", "--write", path], { cwd: docsFolder });
}

function figures({ command, machine, versions, seconds, rounds, results, costs }: Run): string {
  const sideColumns = ["Rows loaded", "A second", "Median ms", "99th ms", "Client µs", "Server µs", "Heap MiB"];
  const costRows = costs.map(({ name, label, value, unit }) => [`\`${name}\``, label, `${rounded(value)} ${unit}`]);
  return `
From \`${command}\`: ${rounds} rounds of ${seconds} s, on ${machine}.
Versions: ${versions.join(", ")}.

![The ratios of the table below, as bars](images/bench.svg)

### Ratios

Ours divided by theirs: the median round, then the lowest and the highest. For latency and heap, lower is better.

${table(["Name", "Ours", "Against", "Figure", "Ratio", "Target"], results.flatMap(ratioRows))}

### Rates, latency and CPU time

The first line of each name is ours. CPU time is for one operation.

${table(["Name", "Side", ...sideColumns], results.flatMap(sideRows))}

### Where the time goes

Shares of our main thread's time, for the rows that have a target. "Features" is all that runs for indexes, expiry, watches and observers, which these rows do not use.

${table(["Name", ...profileParts], results.flatMap(shareRows))}

### Space and start-up

${table(["Name", "What", "Cost"], costRows)}

`;
}

function ratioRows({ name, ours, against, ratios }: Result): string[][] {
  return ratios.map((ratio) => [
    ...[`\`${name}\``, ours.label, against?.label ?? "", figureNames[ratio.figure]],
    ...[ratioPhrase(ratio), targetPhrase(ratio)],
  ]);
}

function sideRows({ name, ours, against }: Result): string[][] {
  const cells = (side: SideResult): string[] => [
    ...[side.label, side.rows.toLocaleString("en-US"), withSpread(side.rate)],
    ...[side.medianMs.median, side.p99Ms.median, side.clientCpuUs, side.serverCpuUs].map(rounded),
    rounded(side.heapBytes / 2 ** 20),
  ];
  return [[`\`${name}\``, ...cells(ours)], ...(against ? [["", ...cells(against)]] : [])];
}

function shareRows({ name, ratios, shares = [] }: Result): string[][] {
  return ratios.some(({ target }) => target) ? [[`\`${name}\``, ...shares.map(percent)]] : [];
}

function table(header: string[], rows: string[][]): string {
  return [header, header.map(() => "---"), ...rows].map((cells) => `| ${cells.join(" | ")} |`).join("\n");
}
