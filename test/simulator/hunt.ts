import { once } from "node:events";
import { loadLibrary, type Patch } from "./library.js";
import { cpuSeconds, search } from "./search.js";
import { simulate } from "./simulate.js";

// The process in which mutants.ts has one planted bug searched for.

export interface Hunt {
  patches: Patch[];
  firstSeed: number;
  /** Of CPU, this process's start included. */
  seconds: number;
}

export interface Catch {
  seed: number;
  kind: string;
  seconds: number;
}

async function hunt({ patches, firstSeed, seconds }: Hunt): Promise<Catch | null> {
  for await (const { scenario, result } of search(await loadLibrary(patches), firstSeed)) {
    const spent = cpuSeconds();
    if (spent > seconds) break;
    if (!result.violation) continue;
    const { kind, message } = result.violation;
    if (message.startsWith("ReferenceError")) throw new Error(`The patch no longer fits its code: ${message}`);
    if (!(await simulate(await loadLibrary(), scenario)).violation)
      return { seed: scenario.seed, kind, seconds: spent };
    console.error(`Seed ${scenario.seed} fails without the bug too, so it does not count. Look into it.`);
  }
  return null;
}

const [request] = await once(process, "message");
process.send?.(await hunt(request), () => process.exit());
