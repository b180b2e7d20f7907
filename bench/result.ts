import type { Comparison, Target } from "./comparisons.js";
import type { Contender, Round } from "./contender.js";
import { quantile, type Spread, spreadOf, sum } from "./statistics.js";

export interface SideResult {
  readonly label: string;
  readonly rows: number;
  readonly server: string | undefined;
  /** Operations a second. */
  readonly rate: Spread;
  readonly medianMs: Spread;
  readonly p99Ms: Spread;
  /** For one operation, as is the next. */
  readonly clientCpuUs: number;
  readonly serverCpuUs: number | undefined;
  readonly heapBytes: number;
}

/** Our figure divided by the other side's, round by round. */
export interface Ratio extends Spread {
  readonly figure: Target["figure"];
  readonly target?: Target & { readonly isMet: boolean };
}

export interface Result {
  readonly name: string;
  readonly ours: SideResult;
  readonly against?: SideResult;
  /** One for each target; with no targets, that of the rates. */
  readonly ratios: Ratio[];
  /** With `--profile`: of our main thread's time, for each of the `profileParts`. */
  readonly shares?: number[] | undefined;
}

const figures = {
  rate: ({ latenciesMs, elapsedMs }: Round): number => (latenciesMs.length / elapsedMs) * 1000,
  medianMs: ({ latenciesMs }: Round): number => quantile(latenciesMs.toSorted(), 0.5),
  p99Ms: ({ latenciesMs }: Round): number => quantile(latenciesMs.toSorted(), 0.99),
};

export async function resultOf({ name, targets }: Comparison, us: Contender, them?: Contender): Promise<Result> {
  const ours = await sideResult(us);
  if (!them) return { name, ours, ratios: [] };
  const against = await sideResult(them);
  const ratioOf = (figure: Target["figure"]): Ratio => {
    if (figure === "heapBytes") return { figure, ...spreadOf([ours.heapBytes / against.heapBytes]) };
    const measure = figures[figure];
    return { figure, ...spreadOf(us.rounds.map((round, at) => measure(round) / measure(them.rounds[at] as Round))) };
  };
  const ratios = targets?.map((target) => judged(ratioOf(target.figure), target)) ?? [ratioOf("rate")];
  return { name, ours, against, ratios };
}

async function sideResult(contender: Contender): Promise<SideResult> {
  const { label, rows, server, rounds } = contender;
  const operations = sum(rounds.map((round) => round.latenciesMs.length));
  const serverCpuUs = rounds.flatMap((round) => round.serverCpuUs ?? []);
  return {
    label,
    rows,
    server: server.version,
    rate: spreadOf(rounds.map(figures.rate)),
    medianMs: spreadOf(rounds.map(figures.medianMs)),
    p99Ms: spreadOf(rounds.map(figures.p99Ms)),
    clientCpuUs: sum(rounds.map((round) => round.clientCpuUs)) / operations,
    serverCpuUs: serverCpuUs.length > 0 ? sum(serverCpuUs) / operations : undefined,
    heapBytes: await contender.liveHeapBytes(),
  };
}

function judged(ratio: Ratio, target: Target): Ratio {
  const excess = ratio.median - target.ratio;
  const isMet = { "at least": excess >= 0, "at most": excess <= 0, below: excess < 0 }[target.bound];
  return { ...ratio, target: { ...target, isMet } };
}
