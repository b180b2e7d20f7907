import { existsSync } from "node:fs";
import { expect, test } from "vitest";
import { drawScenario } from "./draw.js";
import { type Library, loadLibrary, patchedSources } from "./library.js";
import { plantedBugs } from "./planted/index.js";
import { report } from "./report.js";
import type { Scenario } from "./scenario.js";
import { schedules } from "./schedules.js";
import { simulate } from "./simulate.js";

async function search(library: Library, scenarioOf: (seed: number) => Scenario) {
  for (let seed = 1; seed <= 100; seed++) {
    const drawn = scenarioOf(seed);
    // A proof must show harm that a caller can see.
    const scenario = { ...drawn, settings: { ...drawn.settings, unrefereed: true } };
    const { violation } = await simulate(library, scenario);
    if (violation) return { scenario, violation };
  }
  throw new Error("No seed showed the bug.");
}

test.each(plantedBugs.filter(({ proof }) => proof in schedules))("is real: $name", async ({ patches, proof }) => {
  const { violation } = await search(await loadLibrary(patches), schedules[proof as keyof typeof schedules]);
  // That would be a patch that no longer fits the code around it.
  expect(violation.kind, violation.message).not.toBe("error");
});

test("every other bug still fits the code, and has a test of its own", () => {
  for (const { name, patches, proof } of plantedBugs.filter((each) => !(each.proof in schedules))) {
    expect(patchedSources(patches).size, name).toBeGreaterThan(0);
    expect(existsSync(proof), proof).toBe(true);
  }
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
  const { scenario, violation } = await search(library, drawScenario);
  const text = await report(library, scenario, violation);
  expect(text).toMatch(new RegExp(`Seed ${scenario.seed}, shrunk from \\d+ tasks to [1-6] with \\d faults`));
  expect(text).toMatch(/head \S+ \{LOCKED \d+ .*→ ok/);
  expect(text).toContain(`\n${violation.kind}: `);
});

test("a patch whose text is gone fails aloud", async () => {
  await expect(loadLibrary([["protocol/prewrite.ts", "no such text", ""]])).rejects.toThrow("Update this patch");
});
