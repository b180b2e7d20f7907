import type { Db, Document } from "mongodb";
import { batchTimeoutMs } from "../remote/batch.js";

/** Where the records are. */
export interface Collection {
  readonly db: Db;
  readonly name: string;
  /** Known once the server has been asked. A lone server has no other level than `local`. */
  readLevel: "linearizable" | "local";
  /** How many writes are under way. Each syncs the journal of its shard. */
  writing: number;
}

/**
 * Every request is a plain command with these options. Unlike the driver's collection methods, a command takes no
 * write concern, read concern, read preference or BSON option from the client, and is never resent once it may have run.
 */
export const commandOptions = { readPreference: "primary", promoteBuffers: true, timeoutMS: batchTimeoutMs } as const;

export const writeConcern = { w: "majority", j: true };

/** Left to choose, the planner may try the shard key's index, and walk a whole row to find one column. */
export const hint = { _id: 1 };

export const errorCodes = {
  unauthorized: 13,
  notInTransaction: 263,
  notInStableApi: 323,
  /** Atlas answers so to a command that the cluster's tier lacks, or that the user may not run. */
  atlas: 8000,
  duplicateKey: 11000,
};

export function hasServerCode(error: unknown, ...codes: number[]): boolean {
  return codes.includes((error as Document).code);
}

/** The command is barred to this user or client, and says nothing of the server's health. */
export function isBarred(error: unknown): boolean {
  return hasServerCode(error, errorCodes.unauthorized, errorCodes.notInStableApi, errorCodes.atlas);
}

export function admin({ db }: Collection, command: Document, timeoutMS = batchTimeoutMs): Promise<Document> {
  return db.client.db("admin").command(command, { ...commandOptions, timeoutMS });
}

export function fullNameOf({ db, name }: Collection): string {
  return `${db.databaseName}.${name}`;
}
