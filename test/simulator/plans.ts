import { cellsOf, drawPlan, type Plan, type Step } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { type Climate, logUniform } from "./climate.js";

const scanAll: Step = { kind: "scan", start: "r", end: "s", reverse: false };

/** Long enough for a few other tasks. */
function drawWait(random: Random, { gapMs }: Climate): Step {
  return { kind: "wait", ms: Math.ceil(gapMs * logUniform(random, 1, 10)) };
}

export function drawTransaction(random: Random, climate: Climate): Plan {
  const plan = drawPlan(random, climate.mix);
  const { steps } = plan;
  while (random.chance(climate.waiting) && steps.length < 6)
    steps.splice(random.integer(steps.length > 1 ? 1 : 0, steps.length), 0, drawWait(random, climate));
  const timeoutMs = random.chance(climate.impatience) ? random.pick([0.5, 2]) * climate.gapMs : undefined;
  return { ...plan, timeoutMs };
}

/** A snapshot that reads the cells now or later, at once or one by one, and goes on after an error. */
export function drawAudit(random: Random, climate: Climate): Plan {
  const cells = cellsOf(climate.mix);
  const read = (): Step =>
    random.pick<Step>([
      scanAll,
      { kind: "get", cells },
      ...[0, 1].map((): Step => ({ kind: "get", cells: [random.pick(cells)] })),
    ]);
  const steps = Array.from({ length: random.pick([1, 2, 4]) }, () => [drawWait(random, climate), read()]).flat();
  const style = random.chance(0.1) ? "past" : "snapshot";
  return { style, stubborn: true, steps: random.chance(0.6) ? [...steps.slice(1), scanAll] : steps };
}

/** Writes every cell, so that a run does not spend its time on absent ones. */
export function fill({ mix }: Climate): Plan {
  return { style: "manual", steps: cellsOf(mix).map((cell) => ({ kind: "put", cell })) };
}

/** Deletes some cells, or overwrites them a few times. */
export function drawChurn(random: Random, { mix }: Climate): Plan[] {
  const all = cellsOf(mix).slice(0, 4);
  const cells = random.chance(0.4) ? all : [random.pick(all)];
  const kind = random.pick(["delete", "put"]);
  const plan: Plan = { style: "retried", steps: cells.map((cell) => ({ kind, cell })) };
  return Array(kind === "put" ? random.integer(1, 3) : 1).fill(plan);
}
