import { PercolatorError } from "../base/errors.js";
import { checksum, textChecksum } from "../base/hash.js";
import type { Key } from "../store/contract.js";
import { ByteReader } from "./byte-reader.js";
import { ByteWriter } from "./byte-writer.js";

/** The checksum of any bytes followed by their own checksum. */
const crcResidue = 0x2144df1c;

export function seedOf(key: Key): number {
  return textChecksum(key.column, textChecksum("\0", textChecksum(key.row)));
}

function isIntact(record: Uint8Array, seed = 0): boolean {
  return record.length > 4 && checksum(record, seed) === crcResidue;
}

/** Opens a stored record, whose checksum has either seed. `what` names it in the error if it is damaged. */
export function recordReader(record: Uint8Array, what: () => string, seed = 0, otherSeed = seed): ByteReader {
  if (isIntact(record, seed) || isIntact(record, otherSeed)) return new ByteReader(record, 0, record.length - 4);
  throw corrupt(`The stored ${what()} is damaged: its checksum is wrong`);
}

export function corrupt(fault: string): PercolatorError {
  return new PercolatorError("CORRUPT", `${fault}. Check the store, and restore from a backup.`);
}

export function encodeRecord(body: Uint8Array, seed = 0): Uint8Array {
  const writer = new ByteWriter();
  writer.raw(body);
  return writer.finishRecord(seed);
}

export function encodeJson(body: object): Uint8Array {
  const writer = new ByteWriter();
  writer.rawText(JSON.stringify(body));
  return writer.finishRecord();
}

export function decodeJson<Body>(record: Uint8Array, what: string): Body {
  return JSON.parse(recordReader(record, () => what).rawText());
}

/** For a record that is safe to do without, so that damage to it does not stop background work for good. */
export function decodeHint<Body>(record: Uint8Array): Body | undefined {
  return isIntact(record) ? decodeJson(record, "record") : undefined;
}
