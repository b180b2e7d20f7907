import type { AttributeValue } from "@aws-sdk/client-dynamodb";
import { bucketOf } from "../../base/hash.js";
import type { Key, StoredRecord } from "../contract.js";
import { keyToBytes } from "../key-bytes.js";

export type Item = Record<string, AttributeValue>;

/**
 * DynamoDB orders items only within a partition key, so a range of rows is one query for each bucket.
 * This does not cap the partitions: DynamoDB splits a large or busy bucket by its sort keys.
 */
export const buckets = 16;

/** A sort key holds 1,024 bytes. One ends the row, and the bound after a whole row takes one more. */
export const maxKeyBytes = 1022;

export const keyAttributes = [
  { AttributeName: "pk", AttributeType: "S", KeyType: "HASH" },
  { AttributeName: "sk", AttributeType: "B", KeyType: "RANGE" },
] as const;

export function partitionOf(namespace: string, bucket: number): AttributeValue {
  return { S: `${namespace}#${bucket}` };
}

export function itemKeyOf(namespace: string, key: Key): Item {
  return { pk: partitionOf(namespace, bucketOf(key.row, buckets)), sk: { B: keyToBytes(key) } };
}

export function counterKeyOf(namespace: string): Item {
  return { pk: { S: `${namespace}#counter` }, sk: { B: Uint8Array.of(0) } };
}

export function sortKeyOf(item: Item): Buffer {
  return Buffer.from(item.sk?.B as Uint8Array);
}

export function recordOf(item: Item): StoredRecord {
  return { revision: item.r?.S as string, value: item.v?.B ?? new Uint8Array() };
}
