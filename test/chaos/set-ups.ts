import { setTimeout as sleep } from "node:timers/promises";
import { hasBigtable, startBigtable } from "../servers/bigtable.js";
import { startDynamo } from "../servers/dynamodb.js";
import { hasMongo, startMongoReplicaSet, startMongoSharded } from "../servers/mongodb.js";
import { hasPostgres, startPostgres } from "../servers/postgres.js";
import { scratchFolder, type TestServer } from "../servers/programs.js";
import { hasValkey, startValkey, startValkeyCluster } from "../servers/valkey.js";
import { clusterFaults } from "./cluster-faults.js";
import { type Fault, type Faults, killEveryClient, outage } from "./faults.js";
import { startProxy } from "./proxy.js";

/** A running store, and what can go wrong with it. Faults of clients come on top. */
export interface Stage extends TestServer {
  faults: Faults;
  /** With this, the clients also move money among the stores. */
  place?: Record<string, string>;
}

export interface SetUp {
  isInstalled(): boolean;
  start(): Promise<Stage>;
}

/** A store that is not ours to break or stop. */
export function givenStore(url: string): SetUp {
  return { isInstalled: () => true, start: async () => ({ url, faults: {}, stop: async () => {} }) };
}

/** Leads the clients through a proxy. The server's address is in its URL or in its environment. */
async function behindProxy(server: TestServer, faults: Faults = {}): Promise<Stage> {
  const { url, env } = server;
  const address = /127\.0\.0\.1:(\d+)/;
  const access = JSON.stringify({ url, env });
  const proxy = await startProxy(Number(address.exec(access)?.[1]));
  return {
    ...JSON.parse(access.replace(address, `127.0.0.1:${proxy.port}`)),
    faults: { ...proxy.faults, ...faults },
    async stop() {
      proxy.stop();
      await server.stop();
    },
  };
}

async function embedded(): Promise<Stage> {
  return { url: scratchFolder(), faults: { "kill every client": killEveryClient }, stop: async () => {} };
}

type Killable = Record<"kill" | "restart", () => Promise<unknown>>;

function killing(server: Killable): Fault {
  return async (random, fleet) => {
    await server.kill();
    await outage(random, fleet);
    await server.restart();
    return true;
  };
}

/** One server behind the proxy, which is also killed and restarted. */
function killable(server: TestServer & Killable): Promise<Stage> {
  return behindProxy(server, { "kill the server": killing(server) });
}

async function valkeyCluster(): Promise<Stage> {
  const cluster = await startValkeyCluster();
  return { url: cluster.url, stop: cluster.stop, faults: clusterFaults(cluster) };
}

async function mongodbReplicaSet(): Promise<Stage> {
  const set = await startMongoReplicaSet(3);
  const faults: Faults = {
    async "kill the primary"() {
      await set.killPrimary();
      await set.primary();
      await set.restart();
      return true;
    },
    // It is refused if the member has just lost an election.
    "step the primary down": () =>
      set.stepDown().then(
        () => true,
        () => false,
      ),
    // It wakes after an election, and for a moment still takes itself for the primary.
    async "pause the primary"(random) {
      const member = await set.primary();
      member.signal("SIGSTOP");
      await sleep(random.integer(3000, 4000));
      return member.signal("SIGCONT");
    },
  };
  return { url: set.url, stop: set.stop, faults };
}

/** Transfers and collection need every store, so the next one is killed only once they have gone on. */
function thenAllUp(fault: Fault): Fault {
  return async (random, fleet) => {
    const hasFired = await fault(random, fleet);
    await Promise.all([fleet.awaitCommits(10, "transfers"), fleet.awaitCommits(1, "collections")]);
    return hasFired;
  };
}

/** The cluster is the home. The checked table and its observer's totals are each on another store. */
async function severalStores(): Promise<Stage> {
  const [cluster, postgres, mongo] = await Promise.all([
    startValkeyCluster(),
    startPostgres(),
    startMongoReplicaSet(1),
  ]);
  return {
    url: cluster.url,
    place: { lists: postgres.url, savings: postgres.url, totals: mongo.url, shares: mongo.url },
    faults: {
      "kill a Valkey shard": thenAllUp(clusterFaults(cluster)["kill a server"]),
      "kill PostgreSQL": thenAllUp(killing(postgres)),
      "kill MongoDB": thenAllUp(
        killing({ kill: mongo.killPrimary, restart: () => mongo.restart().then(mongo.primary) }),
      ),
    },
    stop: async () => void (await Promise.all([cluster.stop(), postgres.stop(), mongo.stop()])),
  };
}

export const setUps: Record<string, SetUp> = {
  embedded: { isInstalled: () => true, start: embedded },
  valkey: { isInstalled: hasValkey, start: async () => killable(await startValkey()) },
  "valkey-cluster": { isInstalled: hasValkey, start: valkeyCluster },
  "mongodb-sharded": { isInstalled: hasMongo, start: async () => behindProxy(await startMongoSharded()) },
  "mongodb-replica-set": { isInstalled: hasMongo, start: mongodbReplicaSet },
  postgres: { isInstalled: hasPostgres, start: async () => killable(await startPostgres()) },
  several: { isInstalled: () => hasValkey() && hasPostgres() && hasMongo(), start: severalStores },
  bigtable: { isInstalled: hasBigtable, start: async () => behindProxy(await startBigtable()) },
  dynamodb: { isInstalled: () => true, start: async () => behindProxy(await startDynamo()) },
};

/** Must fail: a Valkey with no append-only file, which comes back from a kill with an older snapshot. */
export const lossyValkey: SetUp = {
  isInstalled: hasValkey,
  async start() {
    const server = await startValkey(["--appendonly", "no"]);
    const faults: Faults = {
      async "kill the server"(_, fleet) {
        await server.command("SAVE");
        await fleet.awaitCommits(30);
        await server.restart();
        return true;
      },
    };
    return { url: `${server.url}?durability=trust`, stop: server.stop, faults };
  },
};
