import { formatVersion } from "../encoding/control-record.js";
import { controlKey, markKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Get, Put, StoredRecord, Swap } from "../store/contract.js";

/** Says whose store this is. It lies where a home has its control record, so that no store can become both. */
export interface Mark {
  readonly format: number;
  readonly identity?: string | undefined;
  /** The identity of the database whose tables it keeps. A home has none. */
  readonly placedIn?: string | undefined;
}

/** Every batch reads a copy. With only one, a store that limits the reads of a record would limit all its clients. */
const copies = 64;

export function getCopy(turn: number): Get {
  return { kind: "get", ...markKey(turn % copies) };
}

export function readMark(record: StoredRecord | undefined): Mark | undefined {
  return record && (decodeHint<Mark>(record.value) ?? { format: formatVersion });
}

/** The copies are written only by those who have found that the first write holds this mark. */
export function markWrites(identity: string, placedIn: string): { first: Swap; copies: Put[] } {
  const value = encodeJson({ format: formatVersion, identity, placedIn } satisfies Mark);
  return {
    first: { kind: "swap", ...controlKey, expected: undefined, value },
    copies: Array.from({ length: copies }, (_, copy) => ({ kind: "put", ...markKey(copy), value })),
  };
}
