// Replication is asynchronous, so a replica that takes over by itself may lack acknowledged writes.
import { ignore } from "../../base/errors.js";
import { askIfAllowed } from "./ask.js";
import type { Connection } from "./connection.js";

/** The layout keys of the namespaces in use, and whether each may be created. */
export type Layouts = ReadonlyMap<string, boolean>;

const sentinelField = "sentinel";

export async function clusterFailover(connection: Connection): Promise<string[]> {
  const lines = String(await connection.send(["CLUSTER", "NODES"])).split("\n");
  const nodes = lines.map((line) => {
    const [id, address = "", flags = "", primary] = line.split(" ");
    return { id, address: address.split("@")[0], flags: flags.split(","), primary };
  });
  const self = nodes.find((node) => node.flags.includes("myself"));
  const heir = nodes.find((node) => node.primary === self?.id && !node.flags.includes("nofailover"));
  if (!heir) return [];
  const fix = 'Set "cluster-replica-no-failover yes" there, or remove it';
  return [`its replica ${heir.address} may take over without the last writes. ${fix}`];
}

/**
 * A Sentinel shows only by its subscription. That is missing just when the danger is greatest: on a primary that is
 * cut off, or has restarted and is about to be demoted. So a sighting is noted in the namespace.
 */
export async function sentinelFailover(connection: Connection, layouts: Layouts): Promise<string[]> {
  const reply = await askIfAllowed(connection, ["PUBSUB", "NUMSUB", "__sentinel__:hello"]);
  if (!Array.isArray(reply)) return ["it may be under Sentinel. Allow PUBSUB NUMSUB (+pubsub|numsub)"];
  const watched = Number(reply[1]) > 0;
  const noted: string[] = [];
  for (const [key, mayCreate] of layouts) {
    const fields = await askIfAllowed(connection, ["HMGET", key, sentinelField, "buckets"]);
    const [seen, exists] = (fields ?? []) as unknown[];
    if (seen) noted.push(key);
    else if (watched && (exists || mayCreate)) {
      // A full server refuses this, and a later inspection tries again.
      await connection.send(["HSET", key, sentinelField, "1"]).then(() => noted.push(key), ignore);
    }
  }
  if (!watched && noted.length === 0) return [];
  const sighting = watched ? "Sentinel watches it" : "Sentinel was seen to watch it";
  const steps = ["Take the server out of Sentinel", ...noted.map((key) => `run "HDEL ${key} ${sentinelField}"`)];
  return [`${sighting}, and may promote a replica that lacks the last writes. ${steps.join(", then ")}`];
}
