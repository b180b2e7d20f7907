import { execFile } from "node:child_process";
import { promisify } from "node:util";
import { describe, expect, test } from "vitest";
import { drawScenario } from "./draw.js";
import { loadLibrary } from "./library.js";
import { regressions } from "./regressions.js";
import { faultKinds, type Scenario } from "./scenario.js";
import { schedules } from "./schedules.js";
import { simulate } from "./simulate.js";
import { addCounts, type Counts } from "./world.js";

const library = await loadLibrary();

async function expectNoViolation(scenario: Scenario, counts: Counts): Promise<void> {
  const result = await simulate(library, scenario);
  expect(result.violation, `seed ${scenario.seed}`).toBeUndefined();
  addCounts(counts, result.counts);
}

describe("a schedule goes right", () => {
  test.each(Object.entries({ ...schedules, ...regressions }))("when %s", async (_name, schedule) => {
    for (let seed = 1; seed <= 4; seed++) await expectNoViolation(schedule(seed), {});
  });
});

test("random seeds show no violation, and reach every fault and every rare branch", { timeout: 240_000 }, async () => {
  const counts: Counts = Object.fromEntries(faultKinds.map((kind) => [`fault ${kind}`, 0]));
  const missed = () => Object.keys(counts).filter((name) => counts[name] === 0);
  // A change to the library reshuffles every run, so the search goes on for as long as anything is missing.
  for (let seed = 1; seed <= 30 || (seed <= 400 && missed().length > 0); seed++) {
    await expectNoViolation(drawScenario(seed), counts);
  }
  expect(counts).toHaveProperty("droppedLocks");
  expect(missed()).toEqual([]);
});

test("one seed gives one run, also in another process", async () => {
  const command = ["--import", "tsx", `${import.meta.dirname}/main.ts`, "--seed", "3", "--trace"];
  const { stdout } = await promisify(execFile)(process.execPath, command, { maxBuffer: 2 ** 28 });
  const { trace } = await simulate(library, drawScenario(3), true);
  expect(trace.length).toBeGreaterThan(500);
  expect(stdout.split("\n").slice(0, trace.length)).toEqual(trace);
  expect(stdout).toMatch(/Seeds 3 to 3: [\d,]+ transactions, [\d,]+ per CPU-second, no violation/);
});
