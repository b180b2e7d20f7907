import { Worker } from "node:worker_threads";

/** No seed comes near this. */
const limitSeconds = 5;

/** It has a thread of its own, since the main one may never yield again. */
const watcher = `
  const { workerData: seed } = require("node:worker_threads");
  let [watched, since] = [-1, 0];
  setInterval(() => {
    const { user, system } = process.cpuUsage();
    const [now, seconds] = [Atomics.load(seed, 0), (user + system) / 1e6];
    if (now < 0 || now !== watched) [watched, since] = [now, seconds];
    if (seconds - since < ${limitSeconds}) return;
    require("node:fs").writeSync(1, "Seed " + now + " fails. It spins, " + seconds + " CPU-seconds into the search.\\n");
    process.kill(process.pid, "SIGKILL");
  }, 500);
`;

/** Ends the process, with the seed's number, if one seed keeps it busy for good. Say -1 between seeds. */
export function startWatchdog(): (seed: number) => void {
  const running = new Int32Array(new SharedArrayBuffer(4)).fill(-1);
  new Worker(watcher, { eval: true, workerData: running, execArgv: [] }).unref();
  return (seed) => void Atomics.store(running, 0, seed);
}

/** What it said, if this is the output of a process that it ended. */
export function spinIn(output: string): { seed: number; seconds: number } | undefined {
  const said = /^Seed (\d+) fails\. It spins, ([\d.]+) /m.exec(output);
  return said ? { seed: Number(said[1]), seconds: Number(said[2]) } : undefined;
}
