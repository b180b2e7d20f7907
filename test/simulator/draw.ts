import { cellsOf, drawPlan } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { type Climate, drawClimate, logUniform } from "./climate.js";
import { type Action, type Fault, type Hazard, inspections, type Scenario, type Task } from "./scenario.js";

/** The scenario of a seed. Nothing here, or in the climate, knows of any one bug or schedule. */
export function drawScenario(seed: number): Scenario {
  const random = new Random(seed);
  const climate = drawClimate(random);
  const hazards = Array.from({ length: climate.hazards }, () => drawHazard(random, climate));
  const startsEarly = random.chance(0.6);
  let atMs = 0;
  const tasks = Array.from({ length: climate.tasks }, (_, index): Task => {
    atMs -= Math.log(1 - random.next()) * climate.gapMs;
    const client = random.pick([...climate.clients]);
    const starter = (["startWorker", "startRecipe"] as const).find((kind) => climate.actions[kind]);
    const drawn = random.weighted(climate.actions as Record<Action["kind"], number>);
    const action = drawAction(random, climate, index === 0 && startsEarly ? (starter ?? drawn) : drawn);
    const faults: Fault[] = [];
    while (random.chance(climate.faultRate)) faults.push(drawFault(random, climate));
    return { name: `T${index + 1}`, client, atMs: Math.floor(atMs), seed: random.integer(0, 2 ** 30), action, faults };
  });
  return { seed, settings: climate.settings, hazards, tasks };
}

function drawAction(random: Random, climate: Climate, kind: Action["kind"]): Action {
  const { mix, settings, actions, watchers } = climate;
  const key = () => random.pick(["x", "x", "y"]);
  const some = <T>(draw: () => T) => Array.from({ length: random.integer(1, mix.maxSteps - 1) }, draw);
  const manner = () => ({
    async: random.chance(mix.async),
    serializable: random.chance(mix.serializable),
    abandon: random.chance(0.1),
  });
  const concurrency = random.pick([1, 4]);
  switch (kind) {
    case "transaction": {
      const timeoutMs = random.chance(climate.impatience) ? random.pick([0.1, 0.5, 2]) * settings.lockTtlMs : undefined;
      return { kind, plan: { ...drawPlan(random, mix), timeoutMs } };
    }
    case "gc":
      return { kind, keepMs: random.pick([0, 0, 0, 0, settings.lockTtlMs]) };
    case "startWorker":
      return { kind, concurrency, watchers, serializable: random.chance(mix.serializable) };
    case "failures":
      return { kind, retry: random.chance(0.5) };
    case "ring":
      return { kind, row: key(), marks: random.chance(0.5), writes: random.chance(0.3) };
    case "startRecipe":
      return { kind, recipe: actions.count ? "counter" : "outbox", concurrency };
    case "count":
    case "enqueue":
      return { kind, keys: some(key), manner: manner() };
    case "readCount":
      return { kind, key: key() };
    case "index": {
      const person = () => ({ email: random.pick(["p", "q", "r", undefined]), tags: some(key) });
      const change = () => ({ row: random.pick(["1", "2", "3"]), person: random.chance(0.8) ? person() : undefined });
      return { kind, changes: some(change), manner: manner() };
    }
    case "backup":
      return { kind, restore: random.chance(0.4) };
    case "inspect":
      return { kind, what: random.pick(inspections), cell: random.pick(cellsOf(mix)) };
    default:
      return { kind };
  }
}

/** It lasts for a few calls, for a few tasks, or for longer than a lock and a lease. */
function drawFault(random: Random, { faults, settings, gapMs }: Climate): Fault {
  const { latencyMs, lockTtlMs } = settings;
  const scaleMs = random.pick([4 * latencyMs, 2 * gapMs, 4 * gapMs, lockTtlMs]);
  const ms = Math.ceil(scaleMs * logUniform(random, 0.7, 7));
  const skip = Math.floor(logUniform(random, 1, 20)) - 1;
  return { kind: random.weighted(faults), ms, skip, partial: random.chance(0.6) };
}

function drawHazard(random: Random, climate: Climate): Hazard {
  const { clients } = climate;
  return {
    fault: drawFault(random, climate),
    salt: random.integer(0, 2 ** 30),
    share: random.pick([0.08, 0.15, 0.3]),
    inContext: random.chance(0.5),
    clients: random.chance(0.5) ? clients : [...clients].filter(() => random.chance(0.5)).join(""),
    chance: random.pick([0.1, 0.3, 1]),
    strikes: random.pick([1, 3, 10]),
  };
}
