import { crc32 } from "node:zlib";
import type { Operation } from "../../src/store/contract.js";
import { Random } from "../checker/random.js";
import { siteOf } from "./describe.js";
import type { Fault, Hazard } from "./scenario.js";
import type { World } from "./world.js";

/** A client is spared after this many, so that every run comes to an end. */
const maxStrikes = 12;

/** For each hazard and kind of call, how many strikes are left. All clients of a run share them. */
const budgets = new WeakMap<World, Map<Hazard, Map<string, number>>>();

/** Decides which of one client's calls the scenario's hazards strike. */
export class Weather {
  private readonly hazards: [Hazard, Map<string, number>][];
  private previous = "";
  private strikes = 0;

  constructor(world: World, client: string) {
    const all = budgets.get(world) ?? new Map(world.scenario.hazards.map((hazard) => [hazard, new Map()]));
    budgets.set(world, all);
    this.hazards = [...all].filter(([{ clients }]) => clients.includes(client[0]));
  }

  strike(operations: readonly Operation[], random: Random): { fault: Fault; isHit: boolean[] } | undefined {
    if (this.hazards.length === 0 || this.strikes >= maxStrikes) return undefined;
    const { previous } = this;
    const sites = operations.map(siteOf);
    this.previous = sites[0];
    for (const [hazard, left] of this.hazards) {
      const isHit = sites.map((site) => takeStrike(hazard, left, hazard.inContext ? previous + site : site, random));
      if (!isHit.includes(true)) continue;
      this.strikes++;
      const { fault } = hazard;
      return { fault: { ...fault, ms: Math.ceil(fault.ms * (0.5 + random.next())) }, isHit };
    }
    return undefined;
  }
}

function takeStrike(hazard: Hazard, left: Map<string, number>, site: string, random: Random): boolean {
  if (hazard.site?.test(site) === false) return false;
  const strikes = left.get(site) ?? (new Random(hazard.salt, crc32(site)).chance(hazard.share) ? hazard.strikes : 0);
  const isStruck = strikes > 0 && random.chance(hazard.chance);
  left.set(site, isStruck ? strikes - 1 : strikes);
  return isStruck;
}
