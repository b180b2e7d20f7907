import { cellsOf } from "../checker/plan.js";
import { Random } from "../checker/random.js";
import { type Climate, drawClimate, logUniform } from "./climate.js";
import { drawAudit, drawChurn, drawTransaction, fill } from "./plans.js";
import { type Action, type Fault, type Hazard, inspections, type Scenario, type Task } from "./scenario.js";
import { applyThemes } from "./themes.js";

/** The scenario of a seed. Nothing that goes into it knows of any one bug or schedule. */
export function drawScenario(seed: number): Scenario {
  const random = new Random(seed);
  const climate = drawClimate(random);
  const themes = applyThemes(climate, random);
  const hazards = Array.from({ length: climate.hazards }, () => drawHazard(random, climate));
  const actions = Array.from({ length: climate.tasks }, () =>
    drawAction(random, climate, random.weighted(climate.actions as Record<Action["kind"], number>)),
  );
  const starter = (["startWorker", "startRecipe"] as const).find((kind) => climate.actions[kind]);
  if (starter) actions.splice(random.pick([0, 0, 2, 5]), 0, drawAction(random, climate, starter));
  if (climate.mix.rows <= 4 && random.chance(0.6)) actions.unshift({ kind: "transaction", plan: fill(climate) });
  let atMs = 0;
  const tasks = actions.map((action, index): Task => {
    atMs += 2 * random.next() * climate.gapMs;
    const { clients } = climate;
    const client = clients[random.chance(0.7) ? index % clients.length : random.integer(0, clients.length - 1)];
    const faults: Fault[] = [];
    while (faults.length < 3 && random.chance(climate.faultRate)) faults.push(drawFault(random, climate));
    return { name: `T${index + 1}`, client, atMs: Math.floor(atMs), seed: random.integer(0, 2 ** 30), action, faults };
  });
  return { seed, themes, settings: climate.settings, hazards, tasks };
}

function drawAction(random: Random, climate: Climate, kind: keyof Climate["actions"]): Action {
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
    case "transaction":
      return { kind, plan: drawTransaction(random, climate) };
    case "audit":
      return { kind: "transaction", plan: drawAudit(random, climate) };
    case "gc": {
      const churn = random.chance(climate.churn) ? drawChurn(random, climate) : undefined;
      return { kind, keepMs: random.chance(0.1) ? settings.lockTtlMs : 0, churn };
    }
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

/** The kinds of call that a fault may wait for, and the most of them that it lets pass. */
const aims: [site: string | undefined, skip: number][] = [
  [undefined, 10],
  [undefined, 20],
  ["head lock", 0],
  ["head lock", 2],
  ["head write", 0],
  ["head write", 1],
  ["head read", 1],
  ["head read", 4],
  ["other", 3],
];

/** It lasts for a few calls, for a few tasks, or for longer than a lock. */
function drawFault(random: Random, { faults, settings, gapMs }: Climate): Fault {
  const { latencyMs, lockTtlMs } = settings;
  const scaleMs = random.pick([4 * latencyMs, gapMs, 2 * gapMs, 4 * gapMs, Math.min(lockTtlMs, 8 * gapMs)]);
  const ms = Math.ceil(scaleMs * logUniform(random, 1, 5));
  const [site, skip] = random.pick(aims);
  return { kind: random.weighted(faults), ms, site, skip: random.integer(0, skip), partial: random.chance(0.7) };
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
