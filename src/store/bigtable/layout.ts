import type { protos } from "@google-cloud/bigtable";
import type { Key, Revision } from "../contract.js";
import { keyFromBytes, keyToBytes } from "../key-bytes.js";

export const familyName = "percolator";
export const columns = { revision: "r", value: "v", counter: "n" };

/** A row key holds 4,096 bytes, the namespace and two separators included. */
export const maxKeyBytes = 4000;

/** Each record is a row of its own. */
export function rowKeyOf(namespace: string, key: Key): Buffer {
  return Buffer.concat([Buffer.from(`${namespace}\0`), keyToBytes(key)]);
}

export function keyOf(namespace: string, rowKey: Buffer): Key {
  return keyFromBytes(rowKey.subarray(namespace.length + 1));
}

/** With no zero byte, the counter's key lies outside every range of records. */
export function counterKeyOf(namespace: string): Buffer {
  return Buffer.from(namespace);
}

/** The row that names the namespace's cluster. No namespace holds a `#`. */
export function pinKeyOf(namespace: string): Buffer {
  return Buffer.from(`${namespace}#cluster`);
}

/** The row whose cell the server stamps with its time. */
export function clockKeyOf(namespace: string): Buffer {
  return Buffer.from(`${namespace}#clock`);
}

type Mutation = protos.google.bigtable.v2.IMutation;

function setCell(column: string, value: Uint8Array, timestampMicros: string): Mutation {
  return { setCell: { familyName, columnQualifier: Buffer.from(column), value, timestampMicros } };
}

/** Every write has the timestamp 0, so it replaces the last: no clock matters, and no version awaits collection. */
export function recordCells(revision: Revision, value: Uint8Array): Mutation[] {
  return [setCell(columns.revision, Buffer.from(revision), "0"), setCell(columns.value, value, "0")];
}

/** An increment keeps a cell's timestamp if that is ahead of the clock, so a counter from the year 8307 has one version. */
export const newCounterCell = setCell(columns.counter, Buffer.alloc(8), "200000000000000000");

export const revisionOnly = { columnQualifierRegexFilter: Buffer.from(columns.revision) };
