import { ignore } from "../../base/errors.js";
import type { Connection } from "./connection.js";

export type Settings = Record<string, string | undefined>;

/** Far longer than a sync, so that only a server that is not syncing lets it pass. */
const syncWaitMs = 1000;

/**
 * A server that was given `appendonly yes` while running reports it at once, but a restart finds none of its writes
 * until a rewrite has ended. INFO shows that rewrite like any other.
 *
 * @param probeKey A hash on this server that may be written.
 * @param before The last answer on this connection.
 */
export async function hasWholeFile(
  connection: Connection,
  info: Settings,
  probeKey: string | undefined,
  before: boolean | undefined,
): Promise<boolean> {
  if (info.aof_enabled !== "1") return false;
  if (info.aof_rewrite_in_progress !== "1" && info.aof_rewrite_scheduled !== "1") return true;
  const synced = probeKey === undefined ? undefined : await syncsWrite(connection, probeKey).catch(ignore);
  // The size is 0 also in the first ordinary rewrite of a server that started empty, which must not stop open clients.
  return synced ?? before ?? info.aof_base_size !== "0";
}

/** WAITAOF is satisfied at once on a connection that has written nothing. */
async function syncsWrite(connection: Connection, key: string): Promise<boolean> {
  await connection.send(["HSET", key, "probe", "1"]);
  const [local] = (await connection.send(["WAITAOF", "1", "0", `${syncWaitMs}`])) as number[];
  return local === 1;
}

/** The ways in which a crash can lose an acknowledged write, each with its fix. */
export function syncFaults(info: Settings, config: Settings): string[] {
  const set = (setting: string): string => `Set "${setting}" in its file, or by CONFIG SET and CONFIG REWRITE`;
  const faults = [];
  if (info.aof_enabled !== "1") faults.push(`appendonly is no. ${set("appendonly yes")}`);
  if (config.appendfsync === undefined) {
    faults.push('appendfsync cannot be read. Allow CONFIG GET (+config|get) and set "appendfsync always"');
  } else if (config.appendfsync !== "always") {
    faults.push(`appendfsync is ${config.appendfsync}. ${set("appendfsync always")}`);
  }
  if (config["no-appendfsync-on-rewrite"] === "yes") {
    faults.push(`no-appendfsync-on-rewrite is yes. ${set("no-appendfsync-on-rewrite no")}`);
  }
  return faults;
}
