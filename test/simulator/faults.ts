import { allSteps, takesLock } from "../checker/plan.js";
import type { Random } from "../checker/random.js";
import { type Climate, leads, onlookers } from "./climate.js";
import type { Action, Fault, Hazard } from "./scenario.js";

/** Which calls a fault counts, and the most and the fewest of them that it lets pass. */
type Aim = [site: RegExp, most: number, fewest?: number];

const headWrites = /^head (lock|write)/;
const headReads = /^head read/;
const anyCall = /./;
const ownWork = /^(head|other|increment|count)/;
const onePhase = /atomic/;

const writes: Aim[] = [
  [/^head lock/, 1],
  [/^head lock.*secondary/, 0],
  [/^head write/, 0],
  [/^head write/, 1],
  [/^head write/, 2],
  [/^increment/, 1, 1],
];

const aims = {
  anywhere: [
    [headWrites, 3],
    [headWrites, 3],
    [/^head lock/, 1],
    [/^head write/, 1],
    [/^other write/, 1],
    [ownWork, 10],
    [anyCall, 16],
  ],
  writes,
  onePhase: [
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 0],
    [onePhase, 1],
    [headReads, 1],
    [ownWork, 6],
  ],
  /** A group comes after its members' first runs. */
  groupInOnePhase: [
    [onePhase, 5, 2],
    [onePhase, 5, 2],
    [onePhase, 8],
    [ownWork, 30, 8],
  ],
  group: [
    [/^head write/, 3, 1],
    [/^head write/, 3, 1],
    [/^head lock/, 8, 3],
    [headWrites, 14, 4],
    [ownWork, 40, 10],
  ],
  commitPoint: [
    [/^head write/, 0],
    [/^head write/, 0],
    [/^head write/, 1, 1],
    [/^head lock/, 1],
  ],
  pastCommit: [[/^head write/, 1, 1]],
  notices: [...writes, [/^head write/, 0], [/^other write/, 0], [/^other write/, 1]],
  reads: [
    [headReads, 2],
    [headReads, 2],
    [headReads, 5],
    [ownWork, 5],
  ],
  runs: [
    [/^head lock.* ack/, 0],
    [/^head lock.* ack/, 0],
    [/^head write/, 0],
    [/^head write/, 0],
    [/^head write/, 1],
    [headReads, 1],
    [headReads, 3],
    [/^other write/, 1],
    [ownWork, 15],
  ],
  registry: [
    [/^meta swap mcontrol/, 0],
    [/^meta swap mcontrol/, 0],
    [/^meta (swap|get) mcontrol/, 3],
    [ownWork, 2],
  ],
  locks: [[/^head lock/, 0]],
  order: [
    [/^(increment|count)/, 0],
    [/^head lock/, 0],
  ],
  placing: [
    [/^meta swap mcontrol/, 2, 1],
    [/^meta swap mcontrol/, 3],
    [ownWork, 10],
  ],
  restore: [
    [headWrites, 2],
    [headWrites, 12],
    [/^meta swap mcontrol/, 1],
    [/^meta swap mcontrol/, 4],
  ],
  scans: [
    [/^other read/, 0],
    [/^other read/, 2],
    [/^other read/, 2],
    [ownWork, 8],
    [anyCall, 20],
  ],
  answers: [[headReads, 0]],
  backlog: [
    [/^other/, 0],
    [/^other/, 1],
    [/^other/, 1],
    [anyCall, 8],
  ],
  upkeep: [
    [anyCall, 4],
    [anyCall, 12],
    [ownWork, 1],
    [ownWork, 4],
    [ownWork, 12],
    [/^other/, 2],
    [/^other/, 2],
    [headWrites, 3],
  ],
} satisfies Record<string, Aim[]>;

const breakdowns = { "crash-before": 2, "crash-after": 1, close: 1, "lost-reply": 1, "pause-before": 1 };

function aimOf(random: Random, { aim, actions, watchers }: Climate, action: Action): keyof typeof aims {
  switch (action.kind) {
    case "transaction":
      if (action.plan.steps.some((step) => "lagMs" in step)) return "answers";
      return action.plan.style === "snapshot" || action.plan.style === "past" ? "reads" : aim;
    case "startWorker":
    case "startRecipe":
      return random.chance(actions.removeLog ? 0.5 : 0.1) ? "registry" : "runs";
    case "pair":
      return random.pick(["writes", "pastCommit", "locks"] as const);
    case "readPairs":
    case "readLoans":
    case "watch":
      return "reads";
    case "place":
      return "placing";
    case "lend":
      return random.pick(["writes", "notices"] as const);
    case "removeLog":
      return "registry";
    case "backup":
      return action.restore && random.chance(0.5) ? "restore" : "scans";
    case "gc":
      return watchers.length > 0 ? "scans" : "upkeep";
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
function aimAtCommit(
  random: Random,
  { settings }: Climate,
  action: Action,
  isBurst: boolean,
): keyof typeof aims | undefined {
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
  const aim = aimAtCommit(random, climate, action, isBurst) ?? aimOf(random, climate, action);
  // A restore asks for its outcome for as long as the default timeout.
  if (aim === "restore" && random.chance(0.15)) return { kind: "outage", ms: 32_000, site: /^head write/, skip: 0 };
  const [site, most, fewest = 0] = random.pick<Aim>(aims[aim]);
  // Of all that can befall those who only look or tidy up, delay tells most.
  const isDelay =
    ["reads", "answers", "backlog", "upkeep", "scans", "registry", "restore"].includes(aim) &&
    random.chance(aim === "restore" || action.kind === "watch" ? 0.4 : 0.8);
  const delays =
    aim === "registry" || aim === "answers"
      ? (["slow-request", "slow-reply"] as const)
      : (["slow-request", "slow-request", "crawl"] as const);
  const kind = isDelay ? random.pick(delays) : random.weighted(aim === "restore" ? breakdowns : climate.faults);
  if (kind === "cancel" && action.kind === "transaction" && random.chance(0.5))
    return { kind, ms: 0, atReturn: true, atRerun: isBurst, skip: random.integer(0, 7) };
  // A worker may come to its call long after its task began.
  const ms = Math.ceil(climate.gapMs * random.next() * (aim === "runs" ? 5 : 1));
  const skip = random.integer(fewest, kind === "crawl" ? most >> 1 : most);
  return {
    kind,
    ms,
    untilMs,
    site,
    rereads: random.chance(0.25),
    atRerun: isBurst && action.kind === "transaction",
    skip,
    partial: random.chance(0.8),
  };
}

export function drawHazard(random: Random, climate: Climate): Hazard {
  const { faults, gapMs } = climate;
  const clients = [climate.clients, climate.workers, leads, onlookers].join("");
  const ms = Math.ceil(gapMs * random.pick([0.5, 2, 5]));
  return {
    fault: { kind: random.weighted(faults), ms, skip: 0, partial: random.chance(0.75) },
    salt: random.integer(0, 2 ** 30),
    share: random.pick([0.08, 0.15, 0.3]),
    inContext: random.chance(0.5),
    clients: random.chance(0.5) ? clients : [...clients].filter(() => random.chance(0.5)).join(""),
    chance: random.pick([0.3, 1]),
    strikes: random.pick([1, 3, 10]),
  };
}
