import { endianness } from "node:os";
import { types } from "node:util";
import { invalid } from "../base/errors.js";

/** Stored by their places here, which never change. Their elements are little-endian. */
export const binaryKinds = [
  "ArrayBuffer",
  "Int8Array",
  "Uint8ClampedArray",
  "Int16Array",
  "Uint16Array",
  "Int32Array",
  "Uint32Array",
  "Float32Array",
  "Float64Array",
  "BigInt64Array",
  "BigUint64Array",
  "Float16Array",
] as const;

export type BinaryKind = (typeof binaryKinds)[number];

/** The kind and the bytes of an `ArrayBuffer`, or of a typed array other than `Uint8Array`. Subclasses have none. */
export function binaryOf(value: object): { kind: BinaryKind; bytes: Uint8Array } | undefined {
  const kind = binaryKinds.find((name) => name === Object.getPrototypeOf(value)?.constructor?.name);
  if (kind && types.isArrayBuffer(value)) return { kind, bytes: new Uint8Array(value) };
  if (!kind || !types.isTypedArray(value)) return undefined;
  const bytes = new Uint8Array(value.buffer, value.byteOffset, value.byteLength);
  return { kind, bytes: isBigEndian ? swapped(bytes.slice(), value.BYTES_PER_ELEMENT) : bytes };
}

/** The inverse of `binaryOf`, on a copy of the bytes. `undefined` if they are no whole number of elements. */
export function binaryFrom(kind: BinaryKind, bytes: Uint8Array): object | undefined {
  const copy = new Uint8Array(bytes);
  if (kind === "ArrayBuffer") return copy.buffer;
  const Typed = Reflect.get(globalThis, kind) as Int8ArrayConstructor | undefined;
  if (!Typed) throw invalid(`A value holds a ${kind}, which this runtime lacks. Read it with Node.js 24 or later.`);
  if (copy.length % Typed.BYTES_PER_ELEMENT !== 0) return undefined;
  return new Typed((isBigEndian ? swapped(copy, Typed.BYTES_PER_ELEMENT) : copy).buffer);
}

const isBigEndian = endianness() === "BE";

function swapped<Bytes extends Uint8Array>(bytes: Bytes, elementBytes: number): Bytes {
  for (let at = 0; at < bytes.length; at += elementBytes) bytes.subarray(at, at + elementBytes).reverse();
  return bytes;
}
