import { invalid } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import { hasWholeFile, type Settings, syncFaults } from "./append-only.js";
import { askIfAllowed } from "./ask.js";
import type { Connection } from "./connection.js";
import { clusterFailover, type Layouts, sentinelFailover } from "./failover.js";

/** What a server says of itself. */
export interface Findings {
  readonly clustered: boolean;
  readonly replica: boolean;
  /** It hides its settings, as managed services do. */
  readonly hidden: boolean;
  /** A restart would load every write from its append-only file. */
  readonly wholeFile: boolean;
  /** Why it must not be used at all, and the fix. */
  readonly unfit: string | undefined;
  /** The ways in which it can lose an acknowledged write, each with its fix. */
  readonly lossy: readonly string[];
}

/** `before` is what the last inspection on this connection found. */
export async function inspect(connection: Connection, layouts: Layouts, before?: Findings): Promise<Findings> {
  const [infoReply, configReply] = await Promise.all([
    askIfAllowed(connection, ["INFO"]),
    askIfAllowed(connection, ["CONFIG", "GET", "appendfsync", "no-appendfsync-on-rewrite", "replica-read-only"]),
  ]);
  if (infoReply === undefined) {
    const unfit = "refuses INFO, so it may be one that evicts keys. Allow the user that command (+info)";
    return { clustered: false, replica: false, hidden: true, wholeFile: false, unfit, lossy: [] };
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
  const clustered = info.cluster_enabled === "1";
  const probeKey = clustered ? undefined : [...layouts].find(([, mayCreate]) => mayCreate)?.[0];
  const wholeFile = await hasWholeFile(connection, info, probeKey, before?.wholeFile);
  // A cluster has no Sentinel, and its former primary redirects its clients.
  const failover = clustered
    ? []
    : [...(await sentinelFailover(connection, layouts)), ...writableReplica(info, config)];
  return {
    clustered,
    replica: info.role === "slave",
    hidden: config.appendfsync === undefined,
    wholeFile,
    unfit: eviction(info),
    lossy: [...syncFaults(info, config), ...failover],
  };
}

export async function withClusterFailover(connection: Connection, findings: Findings): Promise<Findings> {
  return findings.clustered
    ? { ...findings, lossy: [...findings.lossy, ...(await clusterFailover(connection))] }
    : findings;
}

/** Why the server must be refused, if it must, and the fix. */
export function refusal(findings: Findings, durability: ConnectOptions["durability"]): string | undefined {
  if (findings.replica && !findings.clustered) return "is a replica (replicaof). Connect to its primary";
  if (findings.unfit || findings.lossy.length === 0 || durability === "trust") return findings.unfit;
  const otherwise = findings.hidden
    ? 'Most managed services do lose them: look yours up under "Managed services" in docs/stores.md'
    : 'Only for scratch data that may be lost, open with durability "trust"';
  return `can lose acknowledged writes: ${findings.lossy.join(". Also, ")}. ${otherwise}`;
}

function pairs(list: unknown[]): [string, string][] {
  return list.flatMap((name, at) => (at % 2 === 0 ? [[String(name), String(list[at + 1])]] : []));
}

function writableReplica(info: Settings, config: Settings): string[] {
  if (config["replica-read-only"] !== "no" || info.connected_slaves === "0") return [];
  return ['it would go on taking writes once its replica has replaced it. Set "replica-read-only yes"'];
}

function eviction(info: Settings): string | undefined {
  // The volatile-* policies take only keys with an expiry, and ours have none.
  if (!info.maxmemory_policy?.startsWith("allkeys") || info.maxmemory === "0") return undefined;
  return `evicts keys: its maxmemory-policy is ${info.maxmemory_policy}. Set "maxmemory-policy noeviction"`;
}
