import type { Random } from "../checker/random.js";
import type { Climate } from "./climate.js";
import type { Action, Fault, Hazard } from "./scenario.js";

/** Which calls a fault counts, and the most and the fewest of them that it lets pass. */
type Aim = [site: RegExp, most: number, fewest?: number];

const headWrites = /^head (lock|write)/;
const headReads = /^head read/;
const anyCall = /./;
const ownWork = /^(head|other|increment)/;

const aims = {
  anywhere: [
    [headWrites, 3],
    [headWrites, 3],
    [/^head lock/, 1],
    [/^head write/, 1],
    [ownWork, 10],
    [anyCall, 16],
  ],
  pastCommit: [[/^head write/, 1, 1]],
  writes: [
    [/^head lock/, 1],
    [/^head lock.*secondary/, 0],
    [/^head write/, 0],
    [/^head write/, 1],
    [/^head write/, 2],
  ],
  reader: [
    [headReads, 2],
    [headReads, 2],
    [ownWork, 5],
  ],
  worker: [
    [/^head lock.* ack/, 0],
    [/^head write/, 0],
    [/^head write/, 1],
    [headReads, 3],
    [/^other/, 4],
    [ownWork, 15],
    [anyCall, 4],
  ],
  settled: [
    [/^other/, 0],
    [/^other/, 2],
    [anyCall, 8],
  ],
  other: [
    [anyCall, 4],
    [anyCall, 12],
    [ownWork, 1],
    [ownWork, 4],
    [ownWork, 12],
    [/^other/, 2],
    [headWrites, 3],
  ],
} satisfies Record<string, Aim[]>;

export function drawFault(random: Random, { faults, gapMs, aim }: Climate, action: Action, untilMs: number): Fault {
  const isReader = "plan" in action && ["snapshot", "past"].includes(action.plan.style);
  const others = action.kind.startsWith("start") ? aims.worker : action.kind === "settled" ? aims.settled : aims.other;
  const [site, most, fewest = 0] = random.pick<Aim>(isReader ? aims.reader : "plan" in action ? aims[aim] : others);
  // Of all that can befall those who only look or tidy up, delay tells most.
  const isPassive = isReader || ["gc", "settled", "inspect"].includes(action.kind);
  const kind =
    isPassive && random.chance(0.75) ? random.pick(["slow-request", "slow-request", "crawl"]) : random.weighted(faults);
  // A worker may come to its call long after its task began.
  const ms = Math.ceil(gapMs * random.next() * (others === aims.worker ? 5 : 1));
  return {
    kind,
    ms,
    untilMs,
    site,
    rereads: random.chance(0.25),
    skip: random.integer(fewest, kind === "crawl" ? most >> 1 : most),
    partial: random.chance(0.8),
  };
}

export function drawHazard(random: Random, climate: Climate): Hazard {
  const { faults, gapMs } = climate;
  const clients = climate.clients + climate.workers;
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
