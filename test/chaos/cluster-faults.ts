import { setTimeout as sleep } from "node:timers/promises";
import type { Random } from "../checker/random.js";
import type { ValkeyCluster, ValkeyNode } from "../servers/valkey.js";
import type { Faults } from "./faults.js";

export function clusterFaults(cluster: ValkeyCluster): Faults {
  let used: number[] | undefined;

  /** The slots of the namespace's buckets, which never change. The first holds the counter. */
  async function bucketSlots() {
    if (used) return used;
    const keys = await Promise.all(cluster.nodes.map((node) => node.command("KEYS", "*:records")));
    const slots = await Promise.all(keys.flat().map((key) => cluster.nodes[0].command("CLUSTER", "KEYSLOT", `${key}`)));
    used = slots.map(Number).sort((a, b) => a - b);
    return used;
  }

  async function restart(node: ValkeyNode) {
    await node.restart();
    await cluster.healthy();
  }

  async function migrate(random: Random, slot: number, midway?: (ends: ValkeyNode[]) => Promise<void>) {
    const source = await cluster.ownerOf(slot);
    const target = random.pick(cluster.nodes.filter((node) => node !== source));
    let steps = 0;
    await cluster.migrateSlot(slot, target, async () => {
      await sleep(random.integer(20, 100));
      // One of the bucket's two keys has moved.
      if (++steps === 2) await midway?.([source, target]);
    });
    return steps > 2;
  }

  return {
    async "kill a server"(random) {
      await restart(await cluster.ownerOf(random.pick(await bucketSlots())));
      return true;
    },
    async "cut connections"(random) {
      let cut = 0;
      for (let burst = 0; burst < 10; burst++) {
        cut += Number(await random.pick(cluster.nodes).command("CLIENT", "KILL", "TYPE", "normal"));
        await sleep(random.integer(5, 50));
      }
      return cut > 0;
    },
    "migrate a slot": async (random) => migrate(random, random.pick(await bucketSlots())),
    "migrate the counter": async (random) => migrate(random, (await bucketSlots())[0]),
    "kill a server in a migration": async (random) =>
      migrate(random, random.pick(await bucketSlots()), (ends) => restart(random.pick(ends))),
  };
}
