import { readFileSync } from "node:fs";
import { availableParallelism, cpus, totalmem, type } from "node:os";
import { join } from "node:path";
import { root } from "../build.js";
import type { Settings } from "../contender.js";
import type { Cost } from "../costs.js";
import type { Result } from "../result.js";

/** All that one run found. `--json` prints this. */
export interface Run extends Pick<Settings, "seconds" | "rounds" | "rows"> {
  readonly command: string;
  readonly machine: string;
  readonly versions: string[];
  readonly results: Result[];
  readonly costs: Cost[];
}

export function describeRun({ seconds, rounds, rows }: Settings, results: Result[], costs: Cost[]): Run {
  const args = process.argv.slice(2);
  const servers = results.flatMap(({ ours, against }) => [ours.server ?? [], against?.server ?? []].flat());
  const drivers = ["redis", "mongodb", "pg", "lmdb"].map((name) => {
    const { version } = JSON.parse(readFileSync(join(root, "node_modules", name, "package.json"), "utf8"));
    return `${name}@${version}`;
  });
  return {
    command: ["npm run bench", ...(args.length > 0 ? ["--", ...args] : [])].join(" "),
    machine: `${availableParallelism()} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, ${type()}`,
    versions: [`Node ${process.versions.node}`, ...new Set(servers), ...drivers],
    seconds,
    rounds,
    rows,
    results,
    costs,
  };
}
