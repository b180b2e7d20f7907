// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the lowest two characters are what gets escaped.
import { randomBytes } from "node:crypto";
import type { PercolatorError } from "../../base/errors.js";
import type { Key, Revision, StoredRecord } from "../contract.js";
import { damaged } from "./failure.js";

/** A hash value is the revision, then the record's bytes. */
export const revisionBytes = 16;

const low = /[\x00\x01]/;

/**
 * A record's hash field and index member: the row, NUL, the column. The row's own NULs are escaped, so the bytes
 * order as the keys do. It stays a string, which the driver sends far more cheaply than a Buffer.
 */
export function fieldOf({ row, column }: Key): string {
  return `${low.test(row) ? row.replaceAll("\x01", "\x01\x02").replaceAll("\0", "\x01\x01") : row}\0${column}`;
}

export function keyOf(field: string): Key {
  const end = field.indexOf("\0");
  const row = field.slice(0, end);
  return { row: row.includes("\x01") ? unescaped(row) : row, column: field.slice(end + 1) };
}

function unescaped(row: string): string {
  return row.replace(/\x01[\x01\x02]/g, (pair) => (pair === "\x01\x01" ? "\0" : "\x01"));
}

export function recordOf(stored: Buffer, key: Key): StoredRecord | PercolatorError {
  if (stored.length < revisionBytes) return damaged(`the record ${JSON.stringify([key.row, key.column])} is cut short`);
  return new Found(stored.toString("latin1", 0, revisionBytes), stored.subarray(revisionBytes));
}

/** A class for the reason that `Head` is one. */
class Found implements StoredRecord {
  constructor(
    readonly revision: Revision,
    readonly value: Uint8Array,
  ) {}
}

export function countOf(stored: Buffer | null): number | PercolatorError {
  const text = stored?.toString("latin1") ?? "0";
  return /^\d+$/.test(text) ? Number(text) : damaged("the counter is no number");
}

/** Counts written with exactly four digits in base 32. */
const firstCount = 32 ** 3;
const endCount = 32 ** 4;

/** Makes revisions of 72 random bits and a count. Unlike a counter on the server, no failover can bring one back. */
export function revisionSource(): () => Revision {
  let random = "";
  let count = endCount;
  return () => {
    if (count === endCount) {
      random = randomBytes(9).toString("base64url");
      count = firstCount;
    }
    return random + (count++).toString(32);
  };
}
