import { isUtf8 } from "node:buffer";
import type { RedisClientType, RedisClusterType } from "redis";
import { ignore, invalid } from "../../base/errors.js";
import { checkDriver } from "../driver.js";
import type { Dialer, Line } from "./connection.js";
import { ownLine, ownSocket } from "./own-dialer.js";

/** What `createClient` or `createCluster` of the `redis` package gives, with any modules, protocol and options. */
export type ValkeyClient = { readonly isOpen: boolean } & (
  | { readonly socketEpoch: number }
  | { readonly masters: readonly unknown[] }
);

/** Uses the connections of the user's client, and never changes or closes them. */
export function borrowedDialer(given: ValkeyClient): Dialer {
  checkDriver("redis");
  if (typeof given !== "object" || given === null || !("socketEpoch" in given || "masters" in given)) {
    throw invalid('valkeyStore takes a URL, or a client from createClient or createCluster of "redis".');
  }
  if (!given.isOpen) throw invalid("The client is not connected. Call `await client.connect()` first.");
  return "masters" in given ? clusterDialer(given as RedisClusterType) : singleDialer(given as RedisClientType);
}

function singleDialer(client: RedisClientType): Dialer {
  const { host = "localhost", port = 6379, path } = { ...client.options.socket } as Record<string, string>;
  return {
    seeds: [path ?? `${host}:${port}`],
    keyPrefix: prefixText(client.options.keyPrefix),
    reachesCluster: false,
    readsReplicas: false,
    dial: () => ({ client: Promise.resolve(client), hangUp: ignore }),
  };
}

function clusterDialer(cluster: RedisClusterType): Dialer {
  return {
    get seeds() {
      return cluster.masters.map((node) => node.address);
    },
    keyPrefix: prefixText(cluster._options.keyPrefix),
    reachesCluster: true,
    readsReplicas: cluster._options.useReplicas === true,
    dial(address) {
      const node = cluster.nodeByAddress.get(address);
      return node ? { client: cluster.nodeClient(node), hangUp: ignore } : dialNewcomer(cluster, address);
    },
  };
}

/**
 * The cluster client does not know a node that is importing its first slot, nor one that only our redirections have
 * named. Such a node gets a connection of ours, with the settings of the user's others.
 */
function dialNewcomer(cluster: RedisClusterType, address: string): Line {
  const model = cluster.masters.find((node) => node.client)?.client;
  if (!model) throw new Error("the cluster client is closed");
  const map = cluster._options.nodeAddressMap;
  const mapped = typeof map === "function" ? map(address) : map?.[address];
  const socket = { ...model.options.socket, ...ownSocket(address), ...mapped };
  return ownLine(model.duplicate({ socket, clientSideCache: undefined, pingInterval: undefined }));
}

function prefixText(prefix: string | Buffer = ""): string {
  if (!isUtf8(Buffer.from(prefix))) throw invalid("The client's keyPrefix must be text.");
  return prefix.toString();
}
