import type { MongoClient } from "mongodb";
import { invalid, messageOf } from "../../base/errors.js";
import { maxBatchOperations, type ServerAddress, type Store } from "../contract.js";
import { checkDriver, loadMongodb } from "../driver.js";
import { remoteStore } from "../remote/store.js";
import { type Collection, errorCodes, hasServerCode } from "./collection.js";
import { prepare } from "./prepare.js";
import { count, get, scan } from "./reads.js";
import { increment, time, write } from "./writes.js";

export interface MongodbOptions {
  /** By default, the database in the URL or in the client's URL. */
  readonly database?: string;
  /** By default `percolator`. */
  readonly collection?: string;
}

/** Keeps the largest batch, with every key escaped and named twice, within the 16 MiB of one command. */
const maxKeyBytes = 3000;

/** A store on a MongoDB replica set or sharded cluster, given as a URL or as a client, which `close` leaves open. */
export function mongodbStore(urlOrClient: string | MongoClient, options: MongodbOptions = {}): Store {
  return remoteStore("MongoDB", maxKeyBytes, async () => {
    if (typeof urlOrClient !== "string") checkDriver("mongodb");
    const client = typeof urlOrClient === "string" ? await clientFor(urlOrClient) : urlOrClient;
    const collection: Collection = {
      db: client.db(options.database),
      name: options.collection ?? "percolator",
      readLevel: "linearizable",
      writing: 0,
    };
    return {
      maxGets: maxBatchOperations,
      maxWrites: maxBatchOperations,
      prepare: (connectOptions) => prepare(collection, connectOptions).then(() => serverOf(client)),
      get: (gets, { namespace }) => get(collection, namespace, gets),
      write: (writes, { namespace }) => write(collection, namespace, writes),
      scan: (range, { namespace }) => scan(collection, namespace, range),
      increment: (amount, { namespace }) => increment(collection, namespace, amount),
      count: ({ namespace }) => count(collection, namespace),
      time: ({ namespace }) => time(collection, namespace),
      isDenied: (error) => hasServerCode(error, errorCodes.unauthorized),
      close: async () => (client === urlOrClient ? undefined : client.close()),
    };
  });
}

function serverOf({ options: { srvHost, hosts } }: MongoClient): ServerAddress | undefined {
  const address = srvHost ?? hosts[0]?.host ?? hosts[0]?.socketPath;
  return address === undefined ? undefined : { address, port: srvHost ? undefined : hosts[0]?.port };
}

async function clientFor(url: string): Promise<MongoClient> {
  const { MongoClient } = await loadMongodb();
  const cure = "check its options, and percent-encode the password";
  // The driver would take the middle of such a password for a host, which it dials and quotes.
  if (/\/\/[^/?]*@[^/?]*[/?].*@/s.test(url)) throw invalid(`The MongoDB URL is not valid: ${cure}`);
  try {
    // Shorter than `reach` waits, so that the error is the driver's, which names the host and the cause.
    // A socket that awaits its handshake outlives `close`, and holds the process until the second limit.
    return new MongoClient(url, { serverSelectionTimeoutMS: 4000, connectTimeoutMS: 5000 });
  } catch (error) {
    // The driver quotes the URL, or the part of a password that it took for something else.
    const reason = url.includes("@") ? cure : messageOf(error);
    throw invalid(`The MongoDB URL is not valid: ${reason}`);
  }
}
