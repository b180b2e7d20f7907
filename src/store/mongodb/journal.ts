// With `writeConcernMajorityJournalDefault: false`, a linearizable read shows writes that a crash can take back.
import type { Document } from "mongodb";
import { PercolatorError } from "../../base/errors.js";
import { admin, type Collection, commandOptions, errorCodes, hasServerCode, isBarred } from "./collection.js";

/** Our writes ask for the journal themselves, so a user who may not read the configuration is let in. */
export async function checkSetJournal(collection: Collection): Promise<void> {
  const config = await setConfig(collection).catch((error: unknown) => {
    if (!isBarred(error)) throw error;
  });
  if (config?.writeConcernMajorityJournalDefault === false) throw unjournaled("This replica set", "its configuration");
}

async function setConfig(collection: Collection): Promise<Document | undefined> {
  try {
    return (await admin(collection, { replSetGetConfig: 1 })).config;
  } catch (error) {
    if (!hasServerCode(error, errorCodes.notInStableApi)) throw error;
    const local = collection.db.client.db("local");
    return (await local.runCursorCommand({ find: "system.replset" }, commandOptions).toArray())[0];
  }
}

/** A router cannot read a shard's configuration, but such a shard refuses to take part in a transaction. */
export async function checkShardJournals({ db, name }: Collection): Promise<void> {
  const { readPreference, timeoutMS } = commandOptions;
  const askEveryShard = { find: name, projection: { _id: 1 }, limit: 1, singleBatch: true };
  try {
    await db.client.withSession((session) =>
      session.withTransaction(() => db.command(askEveryShard, { session, readPreference }), {
        readPreference,
        readConcern: { level: "local" },
        writeConcern: { w: 1 },
        timeoutMS,
      }),
    );
  } catch (error) {
    if (!hasServerCode(error, errorCodes.notInTransaction)) throw error;
    throw unjournaled(`A shard of the collection "${name}"`, "the configuration of every shard");
  }
}

function unjournaled(what: string, where: string): PercolatorError {
  const cure = `Set writeConcernMajorityJournalDefault to true in ${where}, with rs.reconfig()`;
  return new PercolatorError("STORE_UNSAFE", `${what} shows writes before they are on disk. ${cure}.`);
}
