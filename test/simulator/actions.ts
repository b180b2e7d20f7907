import { cellsOf } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import type { Climate, Role } from "./climate.js";
import { drawIndexedAction } from "./indexed-actions.js";
import { visitWeights } from "./islands/index.js";
import { drawLoanAction } from "./loans.js";
import { drawAudit, drawChurn, drawTransaction } from "./plans.js";
import { type Action, inspections } from "./scenario.js";
import { drawService } from "./service.js";
import { drawWatch } from "./watches.js";

/** `holdMs` draws how long a transaction may wait between its steps. */
export function drawAction(random: Random, climate: Climate, holdMs: () => number, kind: Role, isLead = false): Action {
  const { mix, actions, watchers } = climate;
  const key = () => random.pick(["x", "x", "y"]);
  const some = <T>(draw: () => T) => Array.from({ length: random.pick([1, 1, 2, 3, 4]) }, draw);
  const manner = () => ({
    async: random.chance(mix.async),
    twoPhase: random.chance(mix.twoPhase),
    serializable: random.chance(mix.serializable),
    abandon: random.chance(0.1),
  });
  const concurrency = random.pick([1, 4]);
  const indexes = climate.settings.indexes ?? ["byA", "byBA", "byU"];
  const late = `late${mix.firstRow}`;
  switch (kind) {
    case "transaction":
      return { kind, plan: drawTransaction(random, climate, holdMs, isLead) };
    case "audit":
      return { kind: "transaction", plan: drawAudit(random, climate, holdMs) };
    case "churn":
      return { kind: "transaction", plan: drawChurn(random, climate), twice: random.chance(0.25) };
    case "gc":
      return {
        kind,
        keepMs: random.chance(0.07) ? random.pick([2, 8]) * climate.gapMs : 0,
        meetsDamage: random.chance(climate.damage),
      };
    case "startWorker":
      return {
        kind,
        concurrency,
        watchers,
        serializable: random.chance(mix.serializable),
        only: random.chance(climate.partial) ? random.pick(watchers) : undefined,
      };
    case "lend":
    case "readLoans":
      return drawLoanAction(random, kind, climate, manner(), random.chance(climate.waiting) ? holdMs() : 0, isLead);
    case "watch":
      if (actions.lend) return drawWatch(random, { table: "loans", rows: ["p", "q"], column: "loan" });
      if (actions.writeRows) {
        const rows = [random.pick(indexes), ...(random.chance(0.5) ? ["1"] : [])];
        return drawWatch(random, { table: `members${mix.firstRow}`, rows, column: "" });
      }
      return drawWatch(random, { table: "lists", rows: cellsOf(mix).map((cell) => cell.split("/")[0]), column: "a" });
    case "service":
      return drawService(random);
    case "island":
      return { kind, visit: random.weighted(visitWeights, climate.evenly()) };
    case "failures":
      return { kind, retry: random.chance(0.5) };
    case "ring":
      return {
        kind,
        row: random.pick(["x", "x", "y", "z"]),
        marks: random.chance(0.5),
        writes:
          random.chance(climate.deleting > 0.6 ? 0.7 : 0.25) && (random.chance(climate.deleting) ? "delete" : "put"),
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
    case "pair": {
      const tables = random.pick([["cash", late], ["cash", late], ["away", late], ["cash", "away"], [late]]);
      return {
        kind,
        tables: random.chance(0.5) ? tables : tables.reverse(),
        manner: manner(),
        reopens: random.chance(0.55),
      };
    }
    case "readPairs":
      return { kind, half: random.chance(0.75), collects: random.chance(0.1), reopens: random.chance(0.2) };
    case "place":
      return { kind, table: late, wrong: random.chance(0.1) ? random.pick(["missing", "empty"] as const) : undefined };
    case "writeRows":
    case "buildIndexes":
    case "readPages":
    case "drop":
      return drawIndexedAction(
        random,
        kind,
        { scene: mix.firstRow ?? 0, isPlain: !random.chance(climate.freedom), isLead, indexes },
        manner(),
        random.chance(isLead || kind === "readPages" ? climate.waiting : 0.1) ? holdMs() : 0,
      );
    case "backup":
      return {
        kind,
        restore: random.chance(climate.restores),
        pause: random.chance(climate.waiting)
          ? { lines: random.pick([2, 2, 3, 4]), ms: Math.max(holdMs(), holdMs()) }
          : undefined,
        littered: random.chance(watchers.length > 0 ? 0.1 : 0.5),
        intrudes: watchers.length === 0 && random.chance(0.3),
        afterMs: random.chance(0.4) ? climate.gapMs / 2 : undefined,
        meddles: watchers.length > 0 && random.chance(0.7),
      };
    case "glance":
      return { kind, cell: random.pick(cellsOf(mix)) };
    case "inspect":
      return { kind, what: random.pick(inspections), cell: random.pick(cellsOf(mix)) };
    default:
      return { kind };
  }
}
