import type { Library } from "./library.js";
import type { Scenario } from "./scenario.js";
import { shrink } from "./shrink.js";
import { simulate } from "./simulate.js";
import type { Violation } from "./world.js";

/** The calls that keep a client going, and seldom explain anything. */
const routine = /^ *\S+ \S+ +((get|put|swap|create|remove|scan) (collector|clients|workers|progress)|get control)/;

/** Shrinks a failed scenario, and tells what then happens in it. */
export async function report(library: Library, failed: Scenario, { kind }: Violation): Promise<string> {
  const scenario = await shrink(library, failed, kind);
  const { violation, trace } = await simulate(library, scenario, true);
  const faults = trace.filter((line) => line.includes(" FAULT ")).length;
  return [
    JSON.stringify(scenario.settings),
    ...trace.filter((line) => !routine.test(line)),
    "",
    `Seed ${scenario.seed}, shrunk from ${failed.tasks.length} tasks to ${scenario.tasks.length} with ${faults} faults.`,
    `${violation?.kind}: ${violation?.message}`,
  ].join("\n");
}
