import { invalid, messageOf } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import type { Command, Connection } from "./connection.js";

/** What a server says of itself. */
export interface Findings {
  readonly clustered: boolean;
  readonly replica: boolean;
  readonly hasReplicas: boolean;
  /** Why it must not be used at all, and the fix. */
  readonly unfit: string | undefined;
  /** The ways in which it can lose an acknowledged write, each with its fix. */
  readonly lossy: readonly string[];
}

type Settings = Record<string, string | undefined>;

export async function inspect(connection: Connection): Promise<Findings> {
  const [infoReply, configReply] = await Promise.all([
    askIfAllowed(connection, ["INFO"]),
    askIfAllowed(connection, ["CONFIG", "GET", "appendfsync", "no-appendfsync-on-rewrite"]),
  ]);
  if (infoReply === undefined) {
    const unfit = "refuses INFO, so it may be one that evicts keys. Allow the user that command (+info)";
    return { clustered: false, replica: false, hasReplicas: false, unfit, lossy: [] };
  }
  const info: Settings = Object.fromEntries(
    String(infoReply)
      .split("\r\n")
      .map((line) => line.split(":", 2)),
  );
  if (Number.parseInt(info.redis_version ?? "", 10) < 7) {
    throw invalid(`Redis ${info.redis_version} is too old. Use Valkey, or Redis 7.0 or later.`);
  }
  // While it replays its append-only file, a server says that it has none. This is how it would refuse a command.
  if (info.loading === "1") throw new Error("LOADING it is still reading its data from disk");
  const config = Object.fromEntries(pairs((configReply ?? []) as unknown[]));
  return {
    clustered: info.cluster_enabled === "1",
    replica: info.role === "slave",
    hasReplicas: info.connected_slaves !== "0",
    unfit: eviction(info),
    lossy: syncFaults(info, config),
  };
}

/** Replication is asynchronous, so a replica that takes over by itself may lack acknowledged writes. */
export async function withFailover(connection: Connection, findings: Findings): Promise<Findings> {
  let fault: string | undefined;
  if (findings.clustered) fault = await clusterFailover(connection);
  else if (findings.hasReplicas) fault = await sentinelFailover(connection);
  return fault ? { ...findings, lossy: [...findings.lossy, fault] } : findings;
}

/** Why the server must be refused, if it must, and the fix. */
export function refusal(findings: Findings, durability: ConnectOptions["durability"]): string | undefined {
  if (findings.replica && !findings.clustered) return "is a replica (replicaof). Connect to its primary";
  if (findings.unfit || findings.lossy.length === 0 || durability === "trust") return findings.unfit;
  const otherwise = 'For scratch data, or a service that is durable by other means, open with durability "trust"';
  return `can lose acknowledged writes: ${findings.lossy.join(". Also, ")}. ${otherwise}`;
}

/** Gives `undefined` if the command is hidden or denied, as on managed services. */
async function askIfAllowed(connection: Connection, command: Command): Promise<unknown> {
  try {
    return await connection.send(command);
  } catch (error) {
    if (/^(NOPERM|ERR (?!max number))/.test(messageOf(error))) return undefined;
    throw error;
  }
}

function pairs(list: unknown[]): [string, string][] {
  return list.flatMap((name, at) => (at % 2 === 0 ? [[String(name), String(list[at + 1])]] : []));
}

function eviction(info: Settings): string | undefined {
  // The volatile-* policies take only keys with an expiry, and ours have none.
  if (!info.maxmemory_policy?.startsWith("allkeys") || info.maxmemory === "0") return undefined;
  return `evicts keys: its maxmemory-policy is ${info.maxmemory_policy}. Set "maxmemory-policy noeviction"`;
}

function syncFaults(info: Settings, config: Settings): string[] {
  const faults = [];
  if (info.aof_enabled !== "1") faults.push('appendonly is no. Set "appendonly yes"');
  if (config.appendfsync === undefined) {
    faults.push('appendfsync cannot be read. Allow CONFIG GET (+config|get) and set "appendfsync always"');
  } else if (config.appendfsync !== "always") {
    faults.push(`appendfsync is ${config.appendfsync}. Set "appendfsync always"`);
  }
  if (config["no-appendfsync-on-rewrite"] === "yes") {
    faults.push('no-appendfsync-on-rewrite is yes. Set "no-appendfsync-on-rewrite no"');
  }
  return faults;
}

async function clusterFailover(connection: Connection): Promise<string | undefined> {
  const lines = String(await connection.send(["CLUSTER", "NODES"])).split("\n");
  const nodes = lines.map((line) => {
    const [id, address = "", flags = "", primary] = line.split(" ");
    return { id, address: address.split("@")[0], flags: flags.split(","), primary };
  });
  const self = nodes.find((node) => node.flags.includes("myself"));
  const heir = nodes.find((node) => node.primary === self?.id && !node.flags.includes("nofailover"));
  if (!heir) return undefined;
  const fix = 'Set "cluster-replica-no-failover yes" there, or remove it';
  return `its replica ${heir.address} may take over without the last writes. ${fix}`;
}

async function sentinelFailover(connection: Connection): Promise<string | undefined> {
  const reply = await askIfAllowed(connection, ["PUBSUB", "NUMSUB", "__sentinel__:hello"]);
  if (!Array.isArray(reply)) return "it has replicas, and may be under Sentinel. Allow PUBSUB NUMSUB (+pubsub|numsub)";
  if (Number(reply[1]) === 0) return undefined;
  return "Sentinel may promote a replica that lacks the last writes. Take the server out of Sentinel";
}
