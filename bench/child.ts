// One client process of one side. It is compiled by tsc, and does what the parent asks, one request at a time.
import { writeFileSync } from "node:fs";
import { Session } from "node:inspector/promises";
import { createWorkload } from "./workloads/create.js";
import type { Assignment } from "./workloads/workload.js";

export interface Lap {
  readonly latenciesMs: Float32Array;
  readonly elapsedMs: number;
  /** Of all threads. */
  readonly cpuUs: number;
}

const assignment: Assignment = JSON.parse(process.argv[2] as string);
const workload = await createWorkload(assignment);
const inspector = new Session();

const requests = {
  async load(): Promise<void> {
    await workload.load();
    await workload.drain?.();
  },
  async run(seconds: number): Promise<Lap> {
    const latenciesMs: number[] = [];
    const [cpuBefore, startMs] = [process.cpuUsage(), performance.now()];
    const loop = async (): Promise<void> => {
      let nowMs = performance.now();
      do {
        const beganMs = nowMs;
        await workload.operate();
        nowMs = performance.now();
        latenciesMs.push(nowMs - beganMs);
      } while (nowMs < startMs + seconds * 1000);
    };
    await Promise.all(Array.from({ length: assignment.loops }, loop));
    await workload.drain?.();
    const [{ user, system }, elapsedMs] = [process.cpuUsage(cpuBefore), performance.now() - startMs];
    return { latenciesMs: Float32Array.from(latenciesMs), elapsedMs, cpuUs: user + system };
  },
  async liveHeapBytes(): Promise<number> {
    (globalThis.gc as () => void)();
    return process.memoryUsage().heapUsed;
  },
  tally: async (): Promise<number> => workload.tally?.() ?? 0,
  check: (tally: number): Promise<void> => workload.check(tally),
  async profile(seconds: number, path: string): Promise<void> {
    inspector.connect();
    await inspector.post("Profiler.enable");
    await inspector.post("Profiler.setSamplingInterval", { interval: 250 });
    await inspector.post("Profiler.start");
    await requests.run(seconds);
    writeFileSync(path, JSON.stringify((await inspector.post("Profiler.stop")).profile));
    inspector.disconnect();
  },
  close: (): Promise<void> => workload.close(),
};

export type Requests = typeof requests;

// A failure ends this process with its stack on standard error, and the parent reports the exit.
process.on("message", async ({ name, args }: { name: keyof Requests; args: unknown[] }) => {
  process.send?.({ reply: await Reflect.apply(requests[name], undefined, args) });
});
process.on("disconnect", () => process.exit());
process.send?.({});
