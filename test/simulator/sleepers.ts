import { cellsOf, type Step } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { scanAll, someCells } from "./cells.js";
import type { Climate } from "./climate.js";

/** A few steps of any kind, a long wait in which the whole process may stand still, and a few more. */
export function drawSleeper(random: Random, { mix, holding, grasping, freezing }: Climate, ms: number): Step[] {
  const cell = () => random.pick(cellsOf(mix));
  const change = (at = cell()): Step => {
    const kind = random.pick(["append", "put", "put", "delete"]);
    return kind === "delete"
      ? { kind, cell: at }
      : { kind, cell: at, bytes: random.chance(mix.long) ? 100 : undefined };
  };
  const ways = {
    get: (): Step[] => [{ kind: "get", cells: [cell()] }],
    scan: (): Step[] => [scanAll(mix)],
    change: (): Step[] => [change()],
    flush: (): Step[] => [change(), { kind: "flush" }],
    lock: (): Step[] => [{ kind: "lock", cell: cell() }],
    locks: (): Step[] => [
      { kind: "get", cells: [], meanwhile: someCells(random, mix, 2).map((at) => ({ kind: "lock", cell: at })) },
    ],
  };
  const some = (weights: Record<keyof typeof ways, number>, most: number) =>
    Array.from({ length: random.integer(1, most) }, () => ways[random.weighted(weights)]()).flat();
  const before = random.chance(holding)
    ? some({ get: 0, scan: 0, change: 0, flush: 3, lock: 3, locks: 1 }, 2)
    : some({ get: 4, scan: 2, change: 1, flush: 0, lock: 0, locks: 0 }, 2);
  const after = random.chance(grasping)
    ? some({ get: 0, scan: 0, change: 0, flush: 1, lock: 1, locks: 0 }, 1)
    : some({ get: 2, scan: 2, change: 2, flush: 1, lock: 2, locks: 3 }, 2);
  return [
    ...before,
    { kind: "wait", ms, freezes: random.chance(freezing) },
    ...after,
    ...(random.chance(0.7) ? [change()] : []),
  ];
}
