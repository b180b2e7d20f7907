import { PercolatorError } from "../../base/errors.js";
import type { Answer, Increment, Key, Put, Remove, StoredRecord, Swap } from "../contract.js";
import { keyFromBytes, keyToBytes } from "../key-bytes.js";
import type { PackedWrites } from "./writer-thread.js";

export type Write = Put | Swap | Remove | Increment;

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

function counterKey(namespace: string): Buffer {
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

export function packWrites(namespace: string, writes: readonly Write[]): PackedWrites {
  const keys = writes.map((write) =>
    write.kind === "increment" ? counterKey(namespace) : encodeKey(namespace, write),
  );
  const numbers = new Float64Array(3 * writes.length);
  let kinds = "";
  let end = 0;
  writes.forEach((write, index) => {
    kinds += write.kind[0];
    numbers[3 * index] = argumentOf(write);
    end += (keys[index] as Buffer).length;
    numbers[3 * index + 1] = end;
    if ("value" in write) end += revisionBytes + write.value.length;
    numbers[3 * index + 2] = end;
  });
  const bytes = new Uint8Array(end);
  writes.forEach((write, index) => {
    const key = keys[index] as Buffer;
    const keyEnd = numbers[3 * index + 1] as number;
    bytes.set(key, keyEnd - key.length);
    if ("value" in write) bytes.set(write.value, keyEnd + revisionBytes);
  });
  return { kinds, numbers, bytes };
}

function argumentOf(write: Write): number {
  if (write.kind === "increment") return write.amount;
  return write.kind === "put" || write.expected === undefined ? -1 : Number(write.expected);
}

export function unpackAnswer(write: Write, result: number): Answer {
  if (write.kind === "increment") return result;
  if (write.kind === "remove") return result !== 0;
  return result === 0 ? undefined : String(result);
}
