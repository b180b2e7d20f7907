import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { drawScenario } from "./draw.js";
import { loadLibrary } from "./library.js";
import { faultKinds, type Scenario } from "./scenario.js";
import { schedules } from "./schedules.js";
import { simulate } from "./simulate.js";
import { addCounts, type Counts } from "./world.js";

const library = await loadLibrary();

const counts: Counts = Object.fromEntries(faultKinds.map((kind) => [`fault ${kind}`, 0]));
const missed = () => Object.keys(counts).filter((name) => counts[name] === 0);

/** Gives the number of transactions that ran. */
async function expectNoViolation(scenario: Scenario): Promise<number> {
  const result = await simulate(library, scenario);
  expect(result.violation, `seed ${scenario.seed}`).toBeUndefined();
  addCounts(counts, result.counts);
  return result.transactions;
}

describe("a schedule goes right", () => {
  test.each(Object.entries(schedules))("when %s", async (_name, schedule) => {
    for (const seed of [1, 2]) await expectNoViolation(schedule(seed));
  });
});

test("random seeds show no violation, and with the schedules reach every fault and rare branch", async () => {
  let transactions = 0;
  // A change to the library reshuffles every run, so the search goes on for as long as anything is missing.
  for (let seed = 1; transactions < (missed().length > 0 ? 100_000 : 15_000); seed++) {
    transactions += await expectNoViolation(drawScenario(seed));
  }
  expect(counts).toHaveProperty("droppedLocks");
  expect(missed()).toEqual([]);
}, 300_000);

test("one seed gives one run, also in another process", async () => {
  let seed = 1;
  // A counter's additions have random names.
  const hasCounter = () => drawScenario(seed).tasks.some(({ action }) => action.kind === "count");
  const traceOf = async () => (await simulate(library, drawScenario(seed), true)).trace;
  while (!hasCounter() || (await traceOf()).length <= 500) seed++;
  const command = ["--import", "tsx", `${import.meta.dirname}/main.ts`, "--seed", String(seed), "--trace"];
  const { stdout } = await promisify(execFile)(process.execPath, command, { maxBuffer: 2 ** 28 });
  const trace = await traceOf();
  expect(stdout.split("\n").slice(0, trace.length)).toEqual(trace);
  expect(stdout).toMatch(/: [\d,]+ transactions, [\d,]+ per CPU-second, no violation/);
});
