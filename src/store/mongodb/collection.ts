import type { Db, Document } from "mongodb";
import { batchTimeoutMs } from "../remote/batch.js";

/** Where the records are. */
export interface Collection {
  readonly db: Db;
  readonly name: string;
  /** Known once the server has been asked. A lone server has no other level than `local`. */
  readLevel: "linearizable" | "local";
}

/**
 * Every request is a plain command with these options. Unlike the driver's collection methods, a command takes no
 * write concern, read concern, read preference or BSON option from the client, and is never resent once it may have run.
 */
export const commandOptions = { readPreference: "primary", promoteBuffers: true, timeoutMS: batchTimeoutMs } as const;

export const writeConcern = { w: "majority", j: true };

/** Left to choose, the planner may try the shard key's index, and walk a whole row to find one column. */
export const hint = { _id: 1 };

export const errorCodes = { unauthorized: 13, duplicateKey: 11000 };

export function hasServerCode(error: unknown, code: number): boolean {
  return (error as Document).code === code;
}
