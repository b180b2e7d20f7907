import type { Bigtable } from "@google-cloud/bigtable";
import { ignore, invalid } from "../../base/errors.js";
import type { Store } from "../contract.js";
import { loadBigtable } from "../driver.js";
import { reach, remoteStore } from "../remote/store.js";
import { maxKeyBytes } from "./layout.js";
import { prepare } from "./prepare.js";
import { count, get, maxGets, scan } from "./reads.js";
import { hasStatus, type Table } from "./table.js";
import { increment, time, write } from "./writes.js";

/** Which table of a client's project to use. */
export interface BigtableOptions {
  readonly instance: string;
  readonly table: string;
}

/** A store on the Bigtable table at `bigtable://project/instance/table`, with an optional `?appProfile=`. */
export function bigtableStore(url: string): Store;
/** A store with a client's project, app profile, endpoint and credentials. It opens and closes channels of its own. */
export function bigtableStore(client: Bigtable, options: BigtableOptions): Store;
export function bigtableStore(urlOrClient: string | Bigtable, options?: BigtableOptions): Store {
  return remoteStore("Bigtable", maxKeyBytes, async () => {
    const table = await tableOf(urlOrClient, options);
    return {
      maxGets,
      // A conditional write has no batch form.
      maxWrites: 1,
      prepare: (connectOptions) => prepare(table, connectOptions).then(() => table.server),
      get: (gets, { namespace }) => get(table, namespace, gets),
      write: (writes, { namespace }) => Promise.all(writes.map((one) => write(table, namespace, one))),
      scan: (range, { namespace }) => scan(table, namespace, range),
      increment: (amount, { namespace }) => increment(table, namespace, amount),
      count: ({ namespace }) => count(table, namespace),
      time: ({ namespace }) => time(table, namespace),
      isDenied: (error) => hasStatus(error, "permissionDenied"),
      // A client that never started rejects with the error that `connect` has reported.
      close: () => Promise.allSettled([table.data.close(), table.admin.close()]).then(ignore),
    };
  });
}

async function tableOf(urlOrClient: string | Bigtable, options: BigtableOptions | undefined): Promise<Table> {
  const { Bigtable, admin, v2 } = await loadBigtable();
  const { instance, table, ...settings } = typeof urlOrClient === "string" ? parseUrl(urlOrClient) : (options ?? {});
  if (!instance || !table) throw invalid("With a Bigtable client, pass the options { instance, table }");
  const client = typeof urlOrClient === "string" ? new Bigtable({ ...settings, metricsEnabled: false }) : urlOrClient;
  const emulated = Boolean(client.customEndpoint);
  const findsProject = client.shouldReplaceProjectIdToken && !emulated;
  const projectId = findsProject ? await reach(client.auth.getProjectId()) : client.projectId;
  const defaults = {
    // By default, a channel comes back up to two minutes after its server does.
    "grpc.max_reconnect_backoff_ms": 2000,
    // An emulator takes no credentials, but the driver would look for some to learn this domain from.
    ...(emulated && { universeDomain: "googleapis.com" }),
  };
  const { BigtableClient, BigtableTableAdminClient } = client.options as Record<string, object>;
  const { servicePath: address, port } = BigtableClient as { servicePath: string; port: number };
  return {
    server: { address, port },
    data: new v2.BigtableClient({ ...defaults, ...BigtableClient }),
    admin: new admin.v2.BigtableTableAdminClient({ ...defaults, ...BigtableTableAdminClient }),
    target: {
      tableName: `projects/${projectId}/instances/${instance}/tables/${table}`,
      appProfileId: client.appProfileId,
    },
    pinsDueMs: new Map(),
  };
}

function parseUrl(url: string): Partial<BigtableOptions> & { projectId?: string; appProfileId?: string } {
  const match = /^bigtable:\/\/([\w.:-]+)\/([\w-]+)\/(\w[\w.-]*)(?:\?appProfile=([\w.-]+))?$/.exec(url);
  if (!match) throw invalid("A Bigtable URL is bigtable://project/instance/table, with an optional ?appProfile=name");
  const [, projectId, instance, table, appProfileId] = match;
  return { projectId, instance, table, appProfileId };
}
