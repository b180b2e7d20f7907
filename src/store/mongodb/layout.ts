// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the lowest two characters are what gets escaped.
import { bucketOf } from "../../base/hash.js";
import type { Key, Revision } from "../contract.js";

/** One record as it is stored. */
export interface RecordDocument {
  readonly _id: string;
  /** The shard key: a hash of the row, so that a row lives on one shard. */
  readonly h: number;
  readonly r: Revision;
  readonly v: Uint8Array;
}

export const shardKey = { h: "hashed" };

export function hashOf(row: string): number {
  return bucketOf(row, 2 ** 31);
}

/** A string, since MongoDB orders strings by their UTF-8 bytes but binary values by their length first. */
export function idOf(namespace: string, { row, column }: Key): string {
  const escaped = row.replace(/[\x00\x01]/g, (character) => (character === "\x00" ? "\x01\x01" : "\x01\x02"));
  return `${namespace}\0${escaped}\0${column}`;
}

export function keyOf(namespace: string, id: string): Key {
  const rowEnd = id.indexOf("\0", namespace.length + 1);
  const escaped = id.slice(namespace.length + 1, rowEnd);
  const row = escaped.replace(/\x01[\x01\x02]/g, (pair) => (pair === "\x01\x01" ? "\x00" : "\x01"));
  return { row, column: id.slice(rowEnd + 1) };
}

/** With no NUL in its `_id`, the counter lies outside every range of records. */
export function counterOf(namespace: string): { _id: string; h: number } {
  return { _id: namespace, h: hashOf(namespace) };
}
