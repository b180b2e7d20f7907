import type { Document } from "mongodb";
import { PercolatorError } from "../../base/errors.js";
import { type Collection, commandOptions, fullNameOf, isBarred } from "./collection.js";
import { shardKey } from "./layout.js";

/** `_id` is unique only within a shard, so the shard must follow from a record's key alone. */
export async function checkShardKey(collection: Collection): Promise<void> {
  const fault = await faultInCatalog(collection).catch((error: unknown) => {
    if (!isBarred(error)) throw error;
    return faultInIndexes(collection);
  });
  if (fault === undefined) return;
  const cure = `sh.reshardCollection(${JSON.stringify(fullNameOf(collection))}, ${JSON.stringify(shardKey)})`;
  throw new PercolatorError(
    "STORE_UNSAFE",
    `The MongoDB collection "${collection.name}" ${fault}, so two shards can both create one record. Run ${cure}`,
  );
}

async function faultInCatalog(collection: Collection): Promise<string | undefined> {
  const query = { find: "collections", filter: { _id: fullNameOf(collection) } };
  const [entry] = await collection.db.client.db("config").runCursorCommand(query, commandOptions).toArray();
  return entry && isForeign(entry.key) ? `is sharded on ${JSON.stringify(entry.key)}` : undefined;
}

/** The role `readWrite` may not read the catalog. But sharding leaves an index on its key, and we make no other. */
async function faultInIndexes({ db, name }: Collection): Promise<string | undefined> {
  const indexes = await db.runCursorCommand({ listIndexes: name }, commandOptions).toArray();
  const suspect = indexes.find(({ key }) => isForeign(key));
  const otherwise = "if it is not, drop that index or let this user read config.collections";
  return suspect && `has an index on ${JSON.stringify(suspect.key)}, and seems to be sharded on it (${otherwise})`;
}

function isForeign(key: Document): boolean {
  return Object.keys(key).some((field) => field !== "_id" && !(field in shardKey));
}
