import { inspect, types } from "node:util";
import { invalid } from "../base/errors.js";

/** What `key` takes, and what an indexed column may hold. */
export type KeyPart = string | number | bigint | boolean | Date | Uint8Array | null;

/** Stored: the letters never change. Parts of different types sort in this order. */
const tag = { null: "0", false: "F", true: "T", number: "d", bigint: "i", date: "m", text: "s", bytes: "x" } as const;
/** Ends text and bytes. It is below all that they can hold, since the lowest three characters are escaped. */
const end = "\x01";
const maxBigintDigits = 0xffff;

/** A row or column name that sorts as its parts do. The key of some leading parts is a prefix of it. */
export function key(...parts: readonly KeyPart[]): string {
  return parts.map((part) => encodePart(part, () => "A key")).join("");
}

/** The parts that `key` was given. */
export function parseKey(text: string): KeyPart[] {
  const found = typeof text === "string" ? text.match(partPattern) : undefined;
  const parts = (found ?? []).map(decodePart);
  if (parts.map(tryEncode).join("") === text) return parts;
  throw invalid(`parseKey takes a name that key(…) made, not ${brief(text)}.`);
}

/** The start of `text` that is a key of `count` parts, if it has one. */
export function leadingParts(text: string, count: number): string | undefined {
  const parts = text.match(partPattern)?.slice(0, count) ?? [];
  const start = parts.join("");
  return parts.length === count && text.startsWith(start) ? start : undefined;
}

/** `what` is the subject of the error's sentence. */
export function encodePart(part: unknown, what: () => string): string {
  const text = tryEncode(part);
  if (text !== undefined) return text;
  const allowed = "well-formed strings, numbers other than NaN, bigints, booleans, valid dates, Uint8Arrays and null";
  throw invalid(`${what()} cannot hold ${brief(part)}. Key parts are ${allowed}.`);
}

export function brief(value: unknown): string {
  return inspect(value, { depth: 1, maxArrayLength: 8, maxStringLength: 80, breakLength: Infinity, compact: true });
}

function tryEncode(part: unknown): string | undefined {
  if (part === null) return tag.null;
  if (typeof part === "boolean") return part ? tag.true : tag.false;
  if (typeof part === "number") return encodeNumber(tag.number, part);
  if (typeof part === "bigint") return encodeBigint(part);
  if (typeof part === "string" && part.isWellFormed())
    return tag.text + part.replace(lowest, (low) => `\x02${low.charCodeAt(0)}`) + end;
  if (types.isDate(part)) return encodeNumber(tag.date, part.getTime());
  return types.isUint8Array(part) ? tag.bytes + Buffer.from(part).toString("hex") + end : undefined;
}

// biome-ignore-start lint/suspicious/noControlCharactersInRegex: they are what gets escaped.
const lowest = /[\x00-\x02]/g;
const escaped = /\x02([012])/g;
const partPattern = /[0FT]|[dm][0-9a-f]{16}|i[NP][0-9a-f]{5,}\x01|[sx][^\x01]*\x01/g;
// biome-ignore-end lint/suspicious/noControlCharactersInRegex: as above.

function decodePart(text: string): KeyPart {
  const body = text.slice(1);
  switch (text[0]) {
    case tag.number:
      return decodeNumber(body);
    case tag.date:
      return new Date(decodeNumber(body));
    case tag.bigint:
      return body[0] === "P" ? BigInt(`0x${body.slice(5, -1)}`) : -BigInt(`0x${inverted(body.slice(5, -1))}`);
    case tag.text:
      return body.slice(0, -1).replace(escaped, (_, code) => String.fromCharCode(Number(code)));
    case tag.bytes:
      return new Uint8Array(Buffer.from(body.slice(0, -1), "hex"));
    default:
      return text === tag.null ? null : text === tag.true;
  }
}

const double = Buffer.alloc(8);

/** A double's bits sort as it does once the sign of a positive one is set, and all of a negative one are inverted. */
function encodeNumber(kind: string, value: number): string | undefined {
  if (Number.isNaN(value)) return undefined;
  double.writeDoubleBE(-Math.abs(value));
  const digits = double.toString("hex");
  return kind + (value < 0 ? inverted(digits) : digits);
}

function decodeNumber(digits: string): number {
  const isNegative = digits < "8";
  double.write(isNegative ? inverted(digits) : digits, "hex");
  return isNegative ? double.readDoubleBE() : -double.readDoubleBE();
}

/** The length comes first, so that a longer number sorts further from zero. */
function encodeBigint(value: bigint): string | undefined {
  const digits = (value < 0n ? -value : value).toString(16);
  if (digits.length > maxBigintDigits) return undefined;
  const body = digits.length.toString(16).padStart(4, "0") + digits;
  return tag.bigint + (value < 0n ? `N${inverted(body)}` : `P${body}`) + end;
}

function inverted(digits: string): string {
  return digits.replace(/./g, (digit) => (15 - Number.parseInt(digit, 16)).toString(16));
}
