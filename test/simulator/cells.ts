import { cellsOf, type Mix, rowName, type Step } from "../checker/plan.js";
import type { Random } from "../checker/random.js";

/** In any order. */
export function someCells(random: Random, mix: Mix, most: number): string[] {
  const cells = cellsOf(mix);
  const taken = Array.from({ length: Math.min(most, cells.length) });
  return taken.map(() => cells.splice(random.integer(0, cells.length - 1), 1)[0]);
}

export function scanAll(mix: Mix): Step {
  return { kind: "scan", start: rowName(mix, 0), end: rowName(mix, mix.rows), reverse: false };
}
