import { readFileSync } from "node:fs";
import type { Profiler } from "node:inspector";

/** A sample counts for the first of these that has a function anywhere on its stack. */
const tasks = {
  Collector: /\/src\/gc\//,
  Features:
    /\/src\/(entries|indexes|expiry|watch|observers)\/|\/(horizon|dating|deadlines|deadline-clock|changes|notifications)\.js$/,
};

/** Any other counts for the first of these that has the function nearest to the top of its stack. */
const layers = {
  Waiting: /^\(idle\)$/,
  "V8's heap": /^\(garbage collector\)$/,
  "Driver, sockets": /\/node_modules\/(?!crc-32)|^node:(net|internal\/stream|internal\/worker)/,
  Adapter: /\/src\/store\/\w+\//,
  Encoding: /\/src\/encoding\//,
  Core: /\/src\//,
  Workload: /\/bench\/(workloads|child)/,
};

const rest = "Promises, Node";

export const profileParts = [...Object.keys(layers), rest, ...Object.keys(tasks)];

/** The share of a CPU profile's time that each of the parts took, in their order. */
export function sharesOf(path: string): number[] {
  const { nodes, samples = [], timeDeltas = [] }: Profiler.Profile = JSON.parse(readFileSync(path, "utf8"));
  const byId = new Map(nodes.map((node) => [node.id, node]));
  const parts = new Map<number, string>();
  const visit = ({ id, callFrame, children = [] }: Profiler.ProfileNode, callerPart: string): void => {
    const place = callFrame.url || callFrame.functionName;
    const part = callerPart in tasks ? callerPart : (partOf(tasks, place) ?? partOf(layers, place) ?? callerPart);
    parts.set(id, part);
    for (const child of children) visit(byId.get(child) as Profiler.ProfileNode, part);
  };
  visit(nodes[0] as Profiler.ProfileNode, rest);
  const timeOf = (counts: (id: number) => boolean): number =>
    samples.reduce((us, id, at) => us + (counts(id) ? (timeDeltas[at] as number) : 0), 0);
  return profileParts.map((part) => timeOf((id) => parts.get(id) === part) / timeOf(() => true));
}

function partOf(parts: Record<string, RegExp>, place: string): string | undefined {
  return Object.keys(parts).find((part) => parts[part]?.test(place));
}
