import { cellsOf } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import type { Climate, Role } from "./climate.js";
import { drawIndexedAction } from "./indexed-actions.js";
import { drawLoanAction } from "./loans.js";
import { drawAudit, drawChurn, drawTransaction } from "./plans.js";
import { type Action, inspections } from "./scenario.js";

/** `holdMs` draws how long a transaction may wait between its steps. */
export function drawAction(random: Random, climate: Climate, holdMs: () => number, kind: Role, isLead = false): Action {
  const { mix, actions, watchers } = climate;
  const key = () => random.pick(["x", "x", "y"]);
  const some = <T>(draw: () => T) => Array.from({ length: random.integer(1, mix.maxSteps - 1) }, draw);
  const manner = () => ({
    async: random.chance(mix.async),
    twoPhase: random.chance(mix.twoPhase),
    serializable: random.chance(mix.serializable),
    abandon: random.chance(0.1),
  });
  const concurrency = random.pick([1, 4]);
  switch (kind) {
    case "transaction":
      return { kind, plan: drawTransaction(random, climate, holdMs, isLead) };
    case "audit":
      return { kind: "transaction", plan: drawAudit(random, climate, holdMs) };
    case "churn":
      return { kind: "transaction", plan: drawChurn(random, climate), twice: random.chance(0.25) };
    case "gc":
      return { kind, keepMs: random.chance(0.07) ? random.pick([2, 8]) * climate.gapMs : 0 };
    case "startWorker":
      return { kind, concurrency, watchers, serializable: random.chance(mix.serializable) };
    case "lend":
    case "readLoans":
    case "watchLoans":
      return drawLoanAction(random, kind, climate.gapMs, manner());
    case "failures":
      return { kind, retry: random.chance(0.5) };
    case "ring":
      return {
        kind,
        row: random.pick(["x", "y", "z"]),
        marks: random.chance(0.5),
        writes: random.chance(0.2),
        scribbles: random.chance(climate.burst > 1 ? 1 : 0.5),
        fickle: random.chance(0.3),
      };
    case "startRecipe":
      return { kind, recipe: actions.count ? "counter" : "outbox", concurrency };
    case "count":
    case "enqueue":
      return { kind, keys: some(key), manner: manner() };
    case "readCount":
      return { kind, key: key() };
    case "index": {
      const person = () => ({ email: random.pick(["p", "q", "r", undefined]), tags: some(key) });
      const change = () => ({ row: random.pick(["1", "2", "3"]), person: random.chance(0.8) ? person() : undefined });
      return { kind, changes: some(change), manner: manner() };
    }
    case "writeRows":
    case "buildIndexes":
    case "readPages":
    case "drop":
      return drawIndexedAction(
        random,
        kind,
        { scene: mix.firstRow ?? 0, isPlain: !random.chance(climate.freedom) },
        manner(),
        random.chance(isLead ? 0.4 : 0.1) ? holdMs() : 0,
      );
    case "backup":
      return {
        kind,
        restore: random.chance(watchers.length > 0 ? 0.9 : 0.4),
        afterMs: random.chance(0.3) ? climate.gapMs / 2 : undefined,
        meddles: watchers.length > 0 && random.chance(0.4),
      };
    case "inspect":
      return { kind, what: random.pick(inspections), cell: random.pick(cellsOf(mix)) };
    default:
      return { kind };
  }
}
