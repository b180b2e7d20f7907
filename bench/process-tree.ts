import { existsSync, readdirSync, readFileSync } from "node:fs";

interface Process {
  readonly pid: number;
  readonly parent: number;
  /** Its own, and that of its children that have ended. */
  readonly cpuUs: number;
}

/** Linux counts CPU time in hundredths of a second. */
const tickUs = 10_000;
const hasProc = existsSync("/proc/self/stat");

export function ownChildren(): number[] {
  return processes().flatMap(({ pid, parent }) => (parent === process.pid ? [pid] : []));
}

/** The CPU time of these processes and their children so far, where the system tells it. */
export function cpuUsOf(pids: number[]): number | undefined {
  if (!hasProc || pids.length === 0) return undefined;
  const family = processes().filter(({ pid, parent }) => pids.includes(pid) || pids.includes(parent));
  return family.reduce((total, { cpuUs }) => total + cpuUs, 0);
}

function processes(): Process[] {
  const pids = hasProc ? readdirSync("/proc").map(Number).filter(Number.isInteger) : [];
  return pids.flatMap((pid) => {
    try {
      const stat = readFileSync(`/proc/${pid}/stat`, "utf8");
      // The name before these may hold spaces. The fields are in proc(5).
      const fields = stat.slice(stat.lastIndexOf(")") + 2).split(" ");
      const ticks = fields.slice(11, 15).reduce((total, field) => total + Number(field), 0);
      return [{ pid, parent: Number(fields[1]), cpuUs: ticks * tickUs }];
    } catch {
      // It ended after the listing.
      return [];
    }
  });
}
