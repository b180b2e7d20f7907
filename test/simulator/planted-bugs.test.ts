import { expect, test } from "vitest";
import { drawScenario } from "./draw.js";
import { type Library, loadLibrary } from "./library.js";
import { plantedBugs } from "./planted-bugs.js";
import { report } from "./report.js";
import type { Scenario } from "./scenario.js";
import { schedules } from "./schedules.js";
import { simulate } from "./simulate.js";

async function search(library: Library, scenarioOf: (seed: number) => Scenario) {
  for (let seed = 1; seed <= 100; seed++) {
    const scenario = scenarioOf(seed);
    const { violation } = await simulate(library, scenario);
    if (violation) return { scenario, violation };
  }
  throw new Error("No seed showed the bug.");
}

test.each(plantedBugs)("catches: $name", async ({ patches, schedule }) => {
  const { violation } = await search(await loadLibrary(patches), schedules[schedule]);
  // That would be a patch that no longer fits the code around it.
  expect(violation.kind, violation.message).not.toBe("error");
});

test("catches a store that falsely declares itself ordered", async () => {
  const { violation } = await search(await loadLibrary(), (seed) => {
    const scenario = schedules["one shard takes a prewrite later than another takes the increment"](seed);
    return { ...scenario, settings: { ...scenario.settings, declaredOrdered: true } };
  });
  expect(violation.kind).toBe("partial-read");
});

test("a random seed finds a bug unaided, and the report shrinks it to a few tasks", async () => {
  const library = await loadLibrary(plantedBugs[0].patches);
  const { scenario, violation } = await search(library, (seed) =>
    drawScenario(seed, (climate) => {
      climate.tasks = 16;
    }),
  );
  const text = await report(library, scenario, violation);
  expect(text).toMatch(new RegExp(`Seed ${scenario.seed}, shrunk from 16 tasks to [1-6] with [0-2] faults`));
  expect(text).toMatch(/head r\d+\/\w \{LOCKED \d+ .*→ ok/);
  expect(text).toContain(`\n${violation.kind}: `);
});

test("a patch whose text is gone fails aloud", async () => {
  await expect(loadLibrary([["protocol/prewrite.ts", "no such text", ""]])).rejects.toThrow("Update this patch");
});
