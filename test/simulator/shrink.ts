import type { Plan } from "../checker/plan.js";
import type { Library } from "./library.js";
import type { Scenario, Task } from "./scenario.js";
import { simulate } from "./simulate.js";

const optionalSettings = [
  "timeoutMs",
  "hiddenLeases",
  "echoes",
  "skewMs",
  "handlerFailures",
  "handlerMs",
  "finalBackup",
] as const;

/** A smaller scenario with a violation of the same kind: fewer tasks, then fewer faults and steps. */
export async function shrink(library: Library, scenario: Scenario, kind: string, maxRuns = 2000): Promise<Scenario> {
  let best = scenario;
  let runs = 0;
  const accept = async (candidate: Scenario): Promise<boolean> => {
    if (runs++ >= maxRuns || (await simulate(library, candidate)).violation?.kind !== kind) return false;
    best = candidate;
    return true;
  };
  for (let before: Scenario | undefined; before !== best && runs < maxRuns; ) {
    before = best;
    for (let size = best.tasks.length >> 1; size >= 1; size >>= 1) {
      for (let end = best.tasks.length; end > 0; end -= size) {
        await accept({ ...best, tasks: best.tasks.filter((_, index) => index < end - size || index >= end) });
      }
    }
    for (let index = 0; index < best.tasks.length; index++) {
      for (const task of simplerTasks(best.tasks[index])) {
        if (await accept({ ...best, tasks: best.tasks.with(index, task) })) break;
      }
    }
    for (const hazard of best.hazards)
      await accept({ ...best, hazards: best.hazards.filter((each) => each !== hazard) });
    for (const name of optionalSettings) {
      if (best.settings[name]) await accept({ ...best, settings: { ...best.settings, [name]: undefined } });
    }
    const { settings } = best;
    if (settings.roughness > 0) await accept({ ...best, settings: { ...settings, roughness: 0 } });
    if (Object.keys(settings.tuning).length > 0) await accept({ ...best, settings: { ...best.settings, tuning: {} } });
  }
  return best;
}

function* simplerTasks(task: Task): Generator<Task> {
  for (const faults of withoutOne(task.faults)) yield { ...task, faults };
  const { action } = task;

  if (action.kind !== "transaction") return;
  for (const plan of simplerPlans(action.plan)) yield { ...task, action: { kind: "transaction", plan } };
}

function* simplerPlans(plan: Plan): Generator<Plan> {
  if (plan.steps.length > 1) for (const steps of withoutOne(plan.steps)) yield { ...plan, steps };
  for (const option of [
    "serializable",
    "async",
    "twoPhase",
    "stubborn",
    "wraps",
    "rerun",
    "strayWrite",
    "leak",
    "timeoutMs",
  ] as const) {
    if (plan[option]) yield { ...plan, [option]: undefined };
  }
}

function withoutOne<T>(items: readonly T[]): T[][] {
  return items.map((_, index) => items.toSpliced(index, 1));
}
