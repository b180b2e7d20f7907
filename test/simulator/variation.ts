import type { Step } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import type { Action, Fault, Scenario, Settings, Task } from "./scenario.js";
import { schedules } from "./schedules.js";

const scripts = Object.values(schedules);

/**
 * Lays a few schedules over each other and changes them a little. Chance seldom lines up three long faults, but the
 * races next to a known one are within its reach.
 */
export function drawVariation(seed: number, random: Random, drawn: Settings, drawFault: () => Fault): Scenario {
  const parts = Array.from({ length: random.integer(1, 3) }, () => random.pick(scripts)(seed));
  const tasks = parts.flatMap((part, index) => {
    const shiftMs = index * random.pick([0, 10, 100, 700]);
    const suffix = random.chance(0.7) ? "'".repeat(index) : "";
    return part.tasks.map(
      (task): Task => ({
        name: `${task.name}${"abc"[index]}`,
        client: task.client + suffix,
        atMs: task.atMs + shiftMs + (random.chance(0.2) ? random.integer(0, 60) : 0),
        seed: random.integer(0, 2 ** 30),
        action: varyAction(random, task.action),
        faults: random.chance(0.15) ? [...task.faults, drawFault()] : task.faults,
      }),
    );
  });
  const { lockTtlMs, retentionMs, tuning } = parts[0].settings;
  const settings = { ...drawn, latencyMs: 1, loops: 2, lockTtlMs, retentionMs, tuning: { ...drawn.tuning, ...tuning } };
  return { seed, settings, tasks: tasks.sort((a, b) => a.atMs - b.atMs) };
}

function varyAction(random: Random, action: Action): Action {
  if (action.kind !== "transaction") return action;
  const { style, steps, async, serializable } = action.plan;
  const plan = {
    ...action.plan,
    style: random.chance(0.2) ? "retried" : style,
    async: random.chance(0.25) ? !async : async,
    serializable: random.chance(0.1) ? !serializable : serializable,
    steps: steps.flatMap((step) => (random.chance(0.2) ? varyStep(random, step) : [step])),
  };
  return { kind: "transaction", plan };
}

function varyStep(random: Random, step: Step): Step[] {
  if (!("cell" in step)) return [step, { kind: "flush" }];
  const { cell } = step;
  return random.pick<Step[]>([
    [{ kind: "delete", cell }],
    [{ kind: "put", cell, bytes: 100 }],
    [{ kind: "lock", cell }, step],
    [step, { kind: "flush" }, { kind: "append", cell }],
  ]);
}
