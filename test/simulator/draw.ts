import { Random } from "../checker/random.js";
import { drawClimate } from "./climate.js";
import { drawHazard } from "./faults.js";
import type { Scenario } from "./scenario.js";
import { Stage } from "./stage.js";
import { applyThemes } from "./themes/index.js";

/** The scenario of a seed. It uses neither the planted bugs nor the schedules. */
export function drawScenario(seed: number): Scenario {
  const random = new Random(seed);
  const climate = drawClimate(random, seed);
  const themes = applyThemes(climate, random, seed);
  const hazards = Array.from({ length: climate.hazards }, () => drawHazard(random, climate));
  const stage = new Stage(random, climate);
  for (let scene = 0; scene < climate.scenes; scene++) stage.addScene(scene);
  const tasks = stage.tasks.sort((a, b) => a.atMs - b.atMs);
  return { seed, themes, settings: climate.settings, hazards, tasks };
}
