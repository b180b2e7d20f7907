import { Random } from "../checker/random.js";
import { drawAction } from "./actions.js";
import { type Climate, drawClimate } from "./climate.js";
import { drawFault, drawHazard } from "./faults.js";
import { fill } from "./plans.js";
import type { Action, Fault, Scenario, Task } from "./scenario.js";
import { applyThemes } from "./themes.js";

/** The scenario of a seed. Nothing that goes into it knows of any one bug or schedule. */
export function drawScenario(seed: number): Scenario {
  const random = new Random(seed);
  const climate = drawClimate(random);
  const themes = applyThemes(climate, random);
  const hazards = Array.from({ length: climate.hazards }, () => drawHazard(random, climate));
  const stage = new Stage(random, climate);
  for (let scene = 0; scene < climate.scenes; scene++) stage.addScene(scene === 0);
  return { seed, themes, settings: climate.settings, hazards, tasks: stage.tasks };
}

/**
 * As in a priority-based scheduler, tasks run mostly one after another, and a few are held back at some call. Each
 * hold ends beside a later task of its scene, or after the last.
 */
class Stage {
  readonly tasks: Task[] = [];
  private nowMs: number;

  constructor(
    private readonly random: Random,
    private readonly climate: Climate,
  ) {
    this.nowMs = 12 * climate.settings.latencyMs;
  }

  addScene(isFirst: boolean): void {
    const { random, climate } = this;
    const { clients, gapMs, settings, actions, faultRate } = climate;
    const starter = (["startWorker", "startRecipe"] as const).find((kind) => actions[kind]);
    if (climate.mix.rows <= 4 && random.chance(isFirst ? 0.7 : 0.3))
      this.prepare({ kind: "transaction", plan: fill(climate) });
    if (starter && isFirst && random.chance(0.6)) this.prepare(drawAction(random, climate, () => 0, starter));

    const starts = [this.nowMs];
    while (starts.length <= climate.sceneTasks) {
      const lullMs = random.chance(climate.lulls) ? 1.1 * settings.lockTtlMs : 0;
      this.nowMs += gapMs * (0.5 + random.next()) + lullMs;
      starts.push(this.nowMs);
    }
    for (const [index, atMs] of starts.slice(0, -1).entries()) {
      const holdMs = () => {
        const endMs = starts[random.integer(index + 1, starts.length - 1)];
        return Math.ceil(endMs - atMs + gapMs * random.next());
      };
      const action = drawAction(random, climate, holdMs);
      const faults: Fault[] = [];
      for (let chance = index === 0 ? Math.sqrt(faultRate) : faultRate; random.chance(chance); chance = faultRate / 2)
        faults.push(drawFault(random, climate, action, holdMs()));
      const client = random.chance(0.85) ? clients[index % clients.length] : random.pick([...clients]);
      this.add(atMs, client, action, faults);
    }
    this.nowMs += 2 * gapMs;
  }

  private prepare(action: Action): void {
    const { clients, settings } = this.climate;
    this.add(this.nowMs, clients[clients.length - 1], action, []);
    this.nowMs += 20 * settings.latencyMs;
  }

  private add(atMs: number, client: string, action: Action, faults: Fault[]): void {
    const { tasks, random } = this;
    const name = `T${tasks.length + 1}`;
    tasks.push({ name, client, atMs: Math.floor(atMs), seed: random.integer(0, 2 ** 30), action, faults });
  }
}
