import type { Document } from "mongodb";
import { invalid, PercolatorError } from "../../base/errors.js";
import type { ConnectOptions } from "../contract.js";
import { reach } from "../remote/store.js";
import { type Collection, commandOptions, errorCodes, hasServerCode, writeConcern } from "./collection.js";
import { shardKey } from "./layout.js";

/** MongoDB 8.0, whose `bulkWrite` is the first command to answer each write of a batch. */
const minWireVersion = 25;

/** Sharding a collection is several majority writes on every shard, and racing clients take turns. */
const createTimeoutMs = 60_000;

type Deployment = "sharded" | "replica set" | "standalone";

/** Checks the deployment and the collection, and creates that if it is missing. */
export async function prepare(collection: Collection, { durability, create }: ConnectOptions): Promise<void> {
  // The driver connects by itself only once: after a failure, every command would find its topology closed.
  const hello = collection.db.client.connect().then(() => admin(collection, { hello: 1 }));
  const deployment = deploymentOf(await reach(hello));
  if (durability === "verify") await checkDurability(collection, deployment);
  collection.readLevel = deployment === "standalone" ? "local" : "linearizable";

  const { db, name } = collection;
  const [found] = await db.runCursorCommand({ listCollections: 1, filter: { name } }, commandOptions).toArray();
  if (found) return checkCollection(collection, found);
  if (!create) throw missing(collection, deployment, "it was not to be created");
  try {
    await createCollection(collection, deployment);
  } catch (error) {
    if (hasServerCode(error, errorCodes.unauthorized))
      throw missing(collection, deployment, "this user may not create it");
    throw error;
  }
}

function admin({ db }: Collection, command: Document, timeoutMS: number = commandOptions.timeoutMS): Promise<Document> {
  return db.client.db("admin").command(command, { ...commandOptions, timeoutMS });
}

function deploymentOf(hello: Document): Deployment {
  if (hello.maxWireVersion < minWireVersion) throw invalid("This MongoDB server is too old: 8.0 or later is needed");
  if (!hello.isWritablePrimary) throw new Error("the server is not a primary; name the whole replica set in the URL");
  if (hello.msg === "isdbgrid") return "sharded";
  return hello.setName === undefined ? "standalone" : "replica set";
}

async function checkDurability(collection: Collection, deployment: Deployment): Promise<void> {
  if (deployment === "sharded") return;
  if (deployment === "standalone") {
    throw unsafe(
      "A standalone MongoDB shows writes to readers before they are on disk. " +
        "Start it with --replSet and run rs.initiate(); one member is enough",
    );
  }
  // Our writes ask for the journal themselves, so a user who may not read the configuration is let in.
  const reply = await admin(collection, { replSetGetConfig: 1 }).catch((error: unknown) => {
    if (!hasServerCode(error, errorCodes.unauthorized)) throw error;
  });
  if (reply?.config.writeConcernMajorityJournalDefault === false) {
    throw unsafe(
      "This replica set shows writes before they are on disk. Set writeConcernMajorityJournalDefault to true",
    );
  }
}

function unsafe(advice: string): PercolatorError {
  return new PercolatorError("STORE_UNSAFE", `${advice}. For scratch data, pass durability: "trust".`);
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
  return admin(collection, { shardCollection: `${db.databaseName}.${name}`, key: shardKey }, createTimeoutMs);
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
