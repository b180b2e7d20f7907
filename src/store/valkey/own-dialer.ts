import { isIP } from "node:net";
import { type ConnectionOptions, checkServerIdentity } from "node:tls";
import { ignore } from "../../base/errors.js";
import { loadRedis } from "../driver.js";
import { type Client, type Dialer, type Line, silenceMs } from "./connection.js";
import type { Endpoint } from "./url.js";

/** Opens one plain client for each server. */
export async function ownDialer(endpoint: Endpoint): Promise<Dialer> {
  const { createClient } = await loadRedis();
  const { username, password, database } = endpoint;
  return {
    seeds: [`${endpoint.host}:${endpoint.port}`],
    keyPrefix: "",
    reachesCluster: true,
    readsReplicas: false,
    dial(address) {
      const tcp = ownSocket(address);
      const socket = endpoint.tls ? { ...tlsOptions(tcp.host, endpoint), ...tcp, tls: true as const } : tcp;
      return ownLine(createClient({ socket, username, password, database, RESP: 2, disableClientInfo: true }));
    },
  };
}

/** Our clients never reconnect by themselves, so each new socket gets inspected. */
export function ownSocket(address: string) {
  const colon = address.lastIndexOf(":");
  const port = Number(address.slice(colon + 1));
  return { host: address.slice(0, colon), port, connectTimeout: silenceMs, reconnectStrategy: false as const };
}

interface NewClient {
  on(event: "error", listener: () => void): unknown;
  unref(): void;
  connect(): Promise<Client>;
  destroy(): void;
}

export function ownLine(client: NewClient): Line {
  // Every error also rejects the calls that it concerns.
  client.on("error", ignore);
  client.unref();
  return { client: client.connect(), hangUp: () => destroy(client) };
}

function destroy(client: NewClient): void {
  try {
    client.destroy();
  } catch {
    // Older drivers throw if the socket has closed already.
  }
}

function tlsOptions(host: string, endpoint: Endpoint): ConnectionOptions {
  return {
    servername: [host, endpoint.host].find((name) => !isIP(name)),
    // A cluster announces IP addresses, while its certificate often holds only the name in the URL.
    checkServerIdentity: (name, certificate) =>
      checkServerIdentity(host, certificate) &&
      checkServerIdentity(name, certificate) &&
      checkServerIdentity(endpoint.host, certificate),
    ...endpoint.tls,
  };
}
