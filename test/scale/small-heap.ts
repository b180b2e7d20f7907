import { fork } from "node:child_process";
import { once } from "node:events";
import { megabytes, seconds } from "./figures.js";
import type { Cost, jobs } from "./jobs.js";

export const heapMegabytes = 128;

/** Runs a job in a process of its own under the heap limit. `onProgress` hears how far it has come. */
export function inSmallHeap(
  job: keyof typeof jobs,
  folder: string,
  count: number,
  onProgress?: (done: number) => void,
) {
  const execArgv = [`--max-old-space-size=${heapMegabytes}`, "--import", "tsx"];
  const child = fork(new URL("./jobs.ts", import.meta.url), [job, folder, String(count)], { execArgv });
  let cost: Cost | undefined;
  child.on("message", (message: number | Cost) => {
    if (typeof message === "number") onProgress?.(message);
    else cost = message;
  });
  const ended = once(child, "close").then(([code, signal]) => {
    if (code !== 0 || !cost) throw new Error(`The job "${job}" ended with ${signal ?? `exit code ${code}`}.`);
    return cost;
  });
  return { ended, kill: () => child.kill("SIGKILL") };
}

export function describeCost({ wallMs, cpuMs, heapBytes, bufferBytes }: Cost) {
  const memory = `at most ${megabytes(heapBytes)} of a ${heapMegabytes} MB heap and ${megabytes(bufferBytes)} of buffers`;
  return `${seconds(wallMs)} (${seconds(cpuMs)} of CPU), ${memory}`;
}
