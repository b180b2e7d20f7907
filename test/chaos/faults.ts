import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../checker/random.js";
import type { Fleet } from "./fleet.js";

/** Breaks something and mends it. Gives false if it found nothing to break. */
export type Fault = (random: Random, fleet: Fleet) => Promise<boolean>;
export type Faults = Record<string, Fault>;

/** Longer than an impatient transaction waits, and than a client's lease lasts. */
export const outage = (random: Random, { orders }: Fleet) => sleep((4 + random.next()) * orders.lockTtlMs);

/** A client that is still starting holds no lock. */
const busy = (clients: Fleet["clients"]) => clients.filter(({ tally }) => tally.commits);

export const clientFaults: Faults = {
  async "kill a client"(random, fleet) {
    // The oldest is spared, so that one client has to recover from every fault of the servers.
    const victim = random.pick(busy(fleet.clients.slice(1)));
    if (!victim) return false;
    await fleet.replace([victim]);
    return true;
  },
  async "pause a client"(random, fleet) {
    const victim = random.pick(busy(fleet.clients));
    if (!victim?.child.kill("SIGSTOP")) return false;
    // Its locks expire after one TTL, and its lease after three.
    await sleep((1.2 + 3 * random.next()) * fleet.orders.lockTtlMs);
    victim.child.kill("SIGCONT");
    return true;
  },
};

export const killEveryClient: Fault = async (_, fleet) => {
  if (busy(fleet.clients).length === 0) return false;
  await fleet.replace(fleet.clients);
  return true;
};
