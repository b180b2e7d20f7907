import { drawScenario } from "./draw.js";
import type { Library } from "./library.js";
import type { Scenario } from "./scenario.js";
import { type Result, simulate } from "./simulate.js";
import { startWatchdog } from "./watchdog.js";

/** The random search: one seed after another, without end. The library and its planted bugs all meet this one. */
export async function* search(
  library: Library,
  firstSeed: number,
  traced = false,
): AsyncGenerator<{ scenario: Scenario; result: Result }> {
  const { stackTraceLimit } = Error;
  const watch = startWatchdog();
  for (let seed = firstSeed; ; seed++) {
    const scenario = drawScenario(seed);
    // Faults cause many errors, and only a failed seed's are worth the time that a stack takes.
    Error.stackTraceLimit = 0;
    watch(seed);
    const result = await simulate(library, scenario, traced);
    watch(-1);
    Error.stackTraceLimit = stackTraceLimit;
    yield { scenario, result };
  }
}

/** Of all the threads of this process, since it started. */
export function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}
