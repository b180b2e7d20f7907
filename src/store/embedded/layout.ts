import { PercolatorError } from "../../base/errors.js";
import type { Answer, Atomic, Increment, Key, Put, Remove, Revision, StoredRecord, Swap } from "../contract.js";
import { keyFromBytes, keyToBytes } from "../key-bytes.js";
import { needsRoom } from "../room.js";
import { stampBytes } from "../stamp.js";
import type { PackedWrites } from "./writer-thread.js";

export type Write = Put | Swap | Remove | Increment | Atomic;

const lmdbKeyBytes = 1978;
const revisionBytes = 8;

/** Less the longest namespace, two separators, and the byte by which a row's end bound is longer than the row. */
export const maxKeyBytes = lmdbKeyBytes - 64 - 3;

export const revisionKey = keyToBytes({ row: "", column: "percolator-kv revisions" });

/** No namespace holds a space, so its records are one range, and its counter lies outside all ranges. */
export function encodeKey(namespace: string, { row, column }: Key): Buffer {
  const bytes = keyToBytes({ row: `${namespace} ${row}`, column });
  if (bytes.length <= lmdbKeyBytes) return bytes;
  throw new PercolatorError("LIMIT_EXCEEDED", `A key of the embedded store holds at most ${maxKeyBytes} bytes.`);
}

export function counterKey(namespace: string): Buffer {
  return keyToBytes({ row: namespace, column: "" });
}

export function decodeKey(namespace: string, bytes: Uint8Array): Key {
  return keyFromBytes(bytes.subarray(namespace.length + 1));
}

/** Copies the value, since LMDB reuses `bytes`. */
export function decodeRecord(bytes: Buffer, keysOnly: boolean): StoredRecord {
  const revision = String(bytes.readDoubleLE(0));
  const value = Buffer.allocUnsafe(keysOnly ? 0 : bytes.length - revisionBytes);
  bytes.copy(value, 0, revisionBytes, revisionBytes + value.length);
  return { value, revision };
}

/** One letter of `PackedWrites`, with what belongs to it. */
type Entry = readonly [kind: string, argument: number, key: Uint8Array, value?: Uint8Array];

const noKey = new Uint8Array();

export function packWrites(namespace: string, writes: readonly Write[]): PackedWrites {
  const counter = counterKey(namespace);
  const entries: Entry[] = [];
  for (const write of writes) {
    if (write.kind === "atomic") addAtomic(entries, namespace, counter, write);
    else if (write.kind === "increment") entries.push(["i", write.amount, counter]);
    else if (write.kind === "put") entries.push(["p", 0, encodeKey(namespace, write), write.value]);
    else if (write.kind === "remove") entries.push(["r", numberOf(write.expected), encodeKey(namespace, write)]);
    else entries.push(["s", numberOf(write.expected), encodeKey(namespace, write), write.value]);
  }
  return { ...pack(entries), needsRoom: writes.some(needsRoom) };
}

function addAtomic(entries: Entry[], namespace: string, counter: Buffer, atomic: Atomic): void {
  const swaps = atomic.swaps.map((swap) => ({ swap, key: encodeKey(namespace, swap) }));
  if (atomic.counterAtLeast > 0) entries.push(["C", atomic.counterAtLeast, counter]);
  for (const guard of atomic.guards) entries.push(["G", numberOf(guard.expected), encodeKey(namespace, guard)]);
  for (const { swap, key } of swaps) entries.push(["G", numberOf(swap.expected), key]);
  for (const { start, end, records } of atomic.ranges) {
    entries.push(["R", records.length, encodeKey(namespace, start), encodeKey(namespace, end)]);
    for (const record of records) entries.push(["G", numberOf(record.revision), encodeKey(namespace, record)]);
  }
  entries.push(["i", atomic.amount, counter]);
  for (const { swap, key } of swaps) entries.push(["S", 0, key, swap.value]);
  for (const put of atomic.puts) entries.push(["P", 0, encodeKey(namespace, put), put.value]);
  entries.push([".", 0, noKey]);
}

function pack(entries: readonly Entry[]): Omit<PackedWrites, "needsRoom"> {
  const numbers = new Float64Array(3 * entries.length);
  let kinds = "";
  let end = 0;
  entries.forEach(([kind, argument, key, value], index) => {
    kinds += kind;
    numbers[3 * index] = argument;
    end += key.length;
    numbers[3 * index + 1] = end;
    if (value) end += revisionBytes + value.length + (kind === "S" ? stampBytes : 0);
    numbers[3 * index + 2] = end;
  });
  const bytes = new Uint8Array(end);
  entries.forEach(([, , key, value], index) => {
    const keyEnd = numbers[3 * index + 1] as number;
    bytes.set(key, keyEnd - key.length);
    if (value) bytes.set(value, keyEnd + revisionBytes);
  });
  return { kinds, numbers, bytes };
}

function numberOf(revision: Revision | undefined): number {
  return revision === undefined ? -1 : Number(revision);
}

export function unpackAnswer(write: Write, result: number): Answer {
  if (write.kind === "increment") return result;
  if (write.kind === "atomic") return result === 0 ? undefined : result;
  if (write.kind === "remove") return result !== 0;
  return result === 0 ? undefined : String(result);
}
