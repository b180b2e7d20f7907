import type { Target } from "./comparisons.js";
import type { Contender, Round } from "./contender.js";
import { quantile, type Spread, spreadOf, sum } from "./statistics.js";

/** Each figure is taken for each round. The rate is in operations a second, and CPU time is for one operation. */
export interface SideResult extends Record<Target["figure"], Spread> {
  readonly label: string;
  readonly rows: number;
  readonly server: string | undefined;
  readonly clientCpuUs: number;
  readonly serverCpuUs: number | undefined;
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
  readonly ratios: Ratio[];
}

const figures: Record<Target["figure"], (round: Round) => number> = {
  rate: ({ latenciesMs, elapsedMs }) => (latenciesMs.length / elapsedMs) * 1000,
  medianMs: ({ latenciesMs }) => quantile(latenciesMs.toSorted(), 0.5),
  p99Ms: ({ latenciesMs }) => quantile(latenciesMs.toSorted(), 0.99),
  heapBytes: ({ heapBytes }) => heapBytes,
};

export function sideResult({ label, rows, server, rounds }: Contender): SideResult {
  const operations = sum(rounds.map((round) => round.latenciesMs.length));
  const serverCpuUs = rounds.flatMap((round) => round.serverCpuUs ?? []);
  return {
    label,
    rows,
    server: server.version,
    rate: spreadOf(rounds.map(figures.rate)),
    medianMs: spreadOf(rounds.map(figures.medianMs)),
    p99Ms: spreadOf(rounds.map(figures.p99Ms)),
    heapBytes: spreadOf(rounds.map(figures.heapBytes)),
    clientCpuUs: sum(rounds.map((round) => round.clientCpuUs)) / operations,
    serverCpuUs: serverCpuUs.length > 0 ? sum(serverCpuUs) / operations : undefined,
  };
}

/** One ratio for each target; with no targets, that of the rates. */
export function ratiosOf(ours: Round[], theirs: Round[], targets: Target[] | undefined): Ratio[] {
  const ratioOf = (figure: Target["figure"]): Ratio => {
    const measure = figures[figure];
    return { figure, ...spreadOf(ours.map((round, at) => measure(round) / measure(theirs[at] as Round))) };
  };
  if (!targets) return [ratioOf("rate")];
  return targets.map((target) => {
    const ratio = ratioOf(target.figure);
    return { ...ratio, target: { ...target, isMet: meets(ratio.median, target) } };
  });
}

function meets(measured: number, { bound, ratio }: Target): boolean {
  return { "at least": measured >= ratio, "at most": measured <= ratio, below: measured < ratio }[bound];
}
