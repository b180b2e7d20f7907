import { allSteps, takesLock } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { type Aim, type AimName, aims } from "./aims.js";
import { type Climate, leads, onlookers } from "./climate.js";
import type { Action, Fault, Hazard } from "./scenario.js";

const breakdowns = { "crash-before": 2, "crash-after": 1, close: 1, "lost-reply": 1, "pause-before": 1 };

const looking: AimName[] = [
  "reads",
  "questions",
  "answers",
  "laterTimestamps",
  "secondTimestamp",
  "backlog",
  "acks",
  "removals",
  "notifications",
  "upkeep",
  "firstScan",
  "laterScans",
  "sweeps",
  "scans",
  "building",
  "registry",
  "restore",
];

function aimOf(random: Random, { aim, actions, watchers, questions }: Climate, action: Action): AimName {
  switch (action.kind) {
    case "transaction":
      if (action.plan.steps.some((step) => "lagMs" in step)) return "answers";
      if (action.plan.style !== "snapshot" && action.plan.style !== "past") return aim;
      return random.chance(questions) ? "questions" : "reads";
    case "startWorker":
    case "startRecipe":
      return random.chance(actions.removeLog ? 0.5 : 0.1) ? "registry" : "runs";
    case "pair":
      return random.pick(["writes", "pastCommit", "locks"] as const);
    case "readPairs":
    case "glance":
    case "watch":
      return "reads";
    case "readLoans":
      return random.pick(["reads", "laterTimestamps"]);
    case "buildIndexes":
      return random.pick(["firstScan", "building", "upkeep"]);
    case "place":
      return "placing";
    case "lend":
      return random.pick(["writes", "notices"] as const);
    case "removeLog":
      return "registry";
    case "backup":
      return action.restore && random.chance(0.5) ? "restore" : "scans";
    case "gc":
      return watchers.length > 0 ? "scans" : random.pick(["sweeps", "upkeep"]);
    case "settled":
      return "backlog";
    case "writeRows":
      return "writes";
    case "ring":
    case "count":
    case "enqueue":
    case "index":
      return "notices";
    default:
      return "upkeep";
  }
}

/** A commit in one phase makes few of the calls that the other aims count. */
function aimAtCommit(random: Random, { settings }: Climate, action: Action, isBurst: boolean): AimName | undefined {
  const hasOnePhase = settings.optional?.includes("atomic");
  if (isBurst && action.kind === "transaction") return hasOnePhase ? "onePhase" : "writes";
  if (isBurst) return hasOnePhase ? "groupInOnePhase" : "group";
  if (!hasOnePhase) return undefined;
  if (action.kind !== "transaction") {
    const commits = ["startWorker", "startRecipe", "ring", "count", "enqueue", "index", "writeRows"].includes(
      action.kind,
    );
    return commits && random.chance(0.6) ? "onePhase" : undefined;
  }
  const { style, async, twoPhase, steps } = action.plan;
  const locks = allSteps(steps).some((step) => takesLock(step) || step.kind === "flush");
  return (style === "manual" || style === "retried") && !async && !twoPhase && !locks ? "onePhase" : undefined;
}

export function drawFault(random: Random, climate: Climate, action: Action, untilMs: number, isBurst: boolean): Fault {
  if (climate.sluggish.includes(action.kind))
    return { kind: "crawl", ms: 0, untilMs: untilMs + 2 * climate.gapMs, site: /./, skip: 0 };
  const chosen = climate.aims[action.kind];
  const aim = chosen
    ? random.pick(chosen)
    : (aimAtCommit(random, climate, action, isBurst) ?? aimOf(random, climate, action));
  // A restore asks for its outcome for as long as the default timeout.
  if (aim === "restore" && random.chance(0.35)) return { kind: "outage", ms: 32_000, site: /^head write/, skip: 0 };
  const [site, most, fewest = 0] = random.pick<Aim>(aims[aim]);
  // Of all that can befall those who only look or tidy up, delay tells most.
  const isDelay = looking.includes(aim) && random.chance(aim === "restore" || action.kind === "watch" ? 0.4 : 0.8);
  const delays =
    aim === "registry" || aim === "answers"
      ? (["slow-request", "slow-reply"] as const)
      : (["slow-request", "slow-request", "slow-request", "crawl"] as const);
  const kind = isDelay ? random.pick(delays) : random.weighted(aim === "restore" ? breakdowns : climate.faults);
  if (kind === "cancel" && action.kind === "transaction" && !isBurst && random.chance(0.3))
    return drawCancel(random, false);
  // A worker may come to its call long after its task began.
  const ms = Math.ceil(climate.gapMs * random.next() * (aim === "runs" ? 5 : 1));
  const skip = random.integer(fewest, kind === "crawl" ? Math.max(fewest, most >> 1) : most);
  return {
    kind,
    ms,
    untilMs: aim === "heartbeats" ? untilMs + climate.gapMs : untilMs,
    site,
    rereads: random.chance(0.25),
    atRerun: isBurst && action.kind === "transaction",
    skip,
    partial: random.chance(0.8),
  };
}

/** It strikes between two microtasks, just after the task's function has returned. */
export function drawCancel(random: Random, atRerun: boolean): Fault {
  return { kind: "cancel", ms: 0, atReturn: true, atRerun, skip: random.integer(0, 7) };
}

export function drawHazard(random: Random, climate: Climate): Hazard {
  const { faults, hazardFaults, hazardSites, gapMs } = climate;
  const clients = [climate.clients, climate.workers, leads, onlookers].join("");
  const ms = Math.ceil(gapMs * random.pick([0.5, 2, 5]));
  const salt = random.integer(0, 2 ** 30);
  if (hazardFaults) {
    const fault = { kind: random.weighted(hazardFaults), ms, skip: 0, partial: true };
    const site = hazardSites ?? random.pick([undefined, /^other write/]);
    return { fault, salt, site, share: site ? 0.8 : 0.15, inContext: false, clients, chance: 0.7, strikes: 8 };
  }
  return {
    fault: { kind: random.weighted(faults), ms, skip: 0, partial: random.chance(0.75) },
    salt,
    share: random.pick([0.08, 0.15, 0.3]),
    inContext: random.chance(0.5),
    clients: random.chance(0.5) ? clients : [...clients].filter(() => random.chance(0.5)).join(""),
    chance: random.pick([0.3, 1]),
    strikes: random.pick([1, 3, 10]),
  };
}
