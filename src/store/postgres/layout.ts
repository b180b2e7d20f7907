import type { Key, Revision } from "../contract.js";
import { keyFromBytes, keyToBytes } from "../key-bytes.js";

/** With the namespace, a key must fit the 2,704 bytes of a B-tree entry. */
export const maxKeyBytes = 2600;

export function storedKey(namespace: string, key: Key): Buffer {
  return Buffer.concat([Buffer.from(`${namespace}\0`), keyToBytes(key)]);
}

export function keyOf(namespace: string, stored: Buffer): Key {
  return keyFromBytes(stored.subarray(namespace.length + 1));
}

/** Stored revisions are positive. An absent record counts as 0, and no record has -1. */
export function storedRevision(revision: Revision | undefined): number {
  if (revision === undefined) return 0;
  return /^[1-9]\d{0,15}$/.test(revision) ? Number(revision) : -1;
}
