import type { Document, MongoClient } from "mongodb";
import { invalid, PercolatorError } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import { reach } from "../remote/store.js";
import { admin, type Collection, commandOptions, fullNameOf, isBarred, writeConcern } from "./collection.js";
import { checkSetJournal, checkShardJournals } from "./journal.js";
import { shardKey } from "./layout.js";
import { checkShardKey } from "./shard-key.js";

/** MongoDB 8.0, whose `bulkWrite` is the first command to answer each write of a batch. */
const minWireVersion = 25;

/** Sharding a collection is several majority writes on every shard, and racing clients take turns. */
const createTimeoutMs = 60_000;

type Deployment = "sharded" | "replica set" | "standalone";

/** Checks the deployment and the collection, and creates that if it is missing. */
export async function prepare(collection: Collection, { durability, create }: ConnectOptions): Promise<void> {
  // The driver connects by itself only once: after a failure, every command would find its topology closed.
  const hello = connectToPrimary(collection.db.client).then(() => admin(collection, { hello: 1 }));
  const deployment = deploymentOf(await reach(hello));
  if (durability === "verify") await checkDurability(collection, deployment);
  collection.readLevel = deployment === "standalone" ? "local" : "linearizable";

  const { db, name } = collection;
  const [found] = await db.runCursorCommand({ listCollections: 1, filter: { name } }, commandOptions).toArray();
  if (found) checkCollection(collection, found);
  else if (!create) throw missing(collection, deployment, "it was not to be created");
  else {
    await createCollection(collection, deployment).catch((error: unknown) => {
      throw isBarred(error) ? missing(collection, deployment, "this user or client may not create it") : error;
    });
  }
  if (deployment !== "sharded") return;
  await checkShardKey(collection);
  if (durability === "verify") await checkShardJournals(collection);
}

/**
 * `connect` waits for a server of the client's read preference, which a set may not have, and takes no other.
 * It reads the option before it returns, so no other code sees the exchange.
 */
function connectToPrimary(client: MongoClient): Promise<unknown> {
  const options: { readPreference: unknown } = client.options;
  const { readPreference } = options;
  options.readPreference = undefined;
  const connecting = client.connect();
  options.readPreference = readPreference;
  return connecting;
}

function deploymentOf(hello: Document): Deployment {
  if (hello.maxWireVersion < minWireVersion) throw invalid("This MongoDB server is too old: 8.0 or later is needed");
  if (!hello.isWritablePrimary) throw new Error("the server is not a primary; name the whole replica set in the URL");
  if (hello.msg === "isdbgrid") return "sharded";
  return hello.setName === undefined ? "standalone" : "replica set";
}

async function checkDurability(collection: Collection, deployment: Deployment): Promise<void> {
  if (deployment === "replica set") await checkSetJournal(collection);
  if (deployment !== "standalone") return;
  throw new PercolatorError(
    "STORE_UNSAFE",
    "A standalone MongoDB shows writes to readers before they are on disk. Start it with --replSet and run " +
      'rs.initiate(); one member is enough. For scratch data, pass durability: "trust".',
  );
}

function checkCollection({ name }: Collection, { type, options }: Document): void {
  const refuse = (fault: string): never => {
    throw new PercolatorError("STORE_UNSAFE", `The MongoDB collection "${name}" ${fault}. Use a plain collection.`);
  };
  if (type !== "collection") refuse(`is a ${type}`);
  if (options.capped) refuse("is capped, so it drops old records");
  if (options.collation) refuse("has a collation, so it confuses and misorders keys");
}

/** Both commands succeed if a racing client has done the same. */
function createCollection(collection: Collection, deployment: Deployment): Promise<Document> {
  const { db, name } = collection;
  if (deployment !== "sharded") return db.command({ create: name, writeConcern }, commandOptions);
  return admin(collection, { shardCollection: fullNameOf(collection), key: shardKey }, createTimeoutMs);
}

function missing({ db, name }: Collection, deployment: Deployment, reason: string): PercolatorError {
  const quote = JSON.stringify;
  const fullName = quote(`${db.databaseName}.${name}`);
  const command =
    deployment === "sharded"
      ? `sh.shardCollection(${fullName}, ${quote(shardKey)})`
      : `db.getSiblingDB(${quote(db.databaseName)}).createCollection(${quote(name)})`;
  return invalid(`The MongoDB collection ${fullName} does not exist, and ${reason}. Create it with: ${command}`);
}
