/** Prints a figure. One that misses its bar fails the run. */
export function demand(holds: boolean, figure: string) {
  console.log(`  ${holds ? "ok  " : "MISS"} ${figure}`);
  if (!holds) process.exitCode = 1;
}

export const whole = (count: number) => Math.round(count).toLocaleString("en-US");
export const megabytes = (bytes: number) => `${(bytes / 2 ** 20).toFixed(1)} MB`;
export const seconds = (ms: number) => `${(ms / 1000).toFixed(1)} s`;

/** Of all this process's threads. Unlike wall time, it hardly depends on what else the machine is doing. */
export function cpuMs() {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

export function median(values: number[]) {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

/** The cost of one item may be half as much again in the larger run, since a deeper tree costs a little more. */
export function demandLinear(item: string, ...runs: { count: number; cpuMs: number }[]) {
  const [small, large] = runs.map((run) => (1000 * run.cpuMs) / run.count);
  const [few, many] = runs.map((run) => whole(run.count));
  demand(large <= 1.5 * small, `CPU for each ${item}: ${whole(small)} µs of ${few}, ${whole(large)} µs of ${many}`);
}

/** What grows steadily would double from the second quarter to the last. */
export function demandLevel(what: string, bytes: number[]) {
  const quarter = bytes.length / 4;
  const peaks = [0, 1, 2, 3].map((part) => Math.max(...bytes.slice(part * quarter, (part + 1) * quarter)));
  demand(peaks[3] <= 1.4 * peaks[1], `largest size of the ${what} in each quarter: ${peaks.map(megabytes).join(", ")}`);
}
