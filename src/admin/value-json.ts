import { types } from "node:util";
import { invalid, PercolatorError } from "../base/errors.js";
import { type BinaryKind, binaryFrom, binaryKinds, binaryOf } from "../encoding/binary.js";
import { maxValueDepth } from "../encoding/value.js";

type Revive = (json: unknown) => unknown;

/** What JSON cannot hold is an object with one of these as its only key. Each gives `invalid` for a wrong body. */
const firstTags = new Map<string, (body: unknown, revive: Revive) => unknown>([
  ["$undefined", (body) => (body === true ? undefined : refuse("$undefined", "true"))],
  ["$number", (body) => Number(matching("$number", body, /^(NaN|-?Infinity|-0)$/, "NaN, Infinity, -Infinity or -0"))],
  ["$bigint", (body) => BigInt(matching("$bigint", body, /^-?\d+$/, "a string of digits"))],
  ["$date", dateFrom],
  ["$bytes", (body) => new Uint8Array(bytesFrom("$bytes", body))],
  ["$buffer", (body) => bytesFrom("$buffer", body)],
  ["$set", (body, revive) => new Set(Array.isArray(body) ? body.map(revive) : refuse("$set", "an array"))],
  ["$map", (body, revive) => new Map(pairsFrom(body).map(([key, value]) => [revive(key), revive(value)]))],
  ["$object", (body, revive) => mapValues(objectFrom("$object", body), revive)],
  ["$bare", (body, revive) => Object.setPrototypeOf(mapValues(objectFrom("$bare", body), revive), null)],
]);
const tags = new Map(firstTags);
for (const kind of binaryKinds) tags.set(`$${kind}`, (body) => typedFrom(kind, body));

/** A stored value as plain JSON data. JSON values stay as they are; others are tagged, as in `{ "$bigint": "1" }`. */
export function valueToJson(value: unknown): unknown {
  if (value === undefined) return { $undefined: true };
  if (typeof value === "bigint") return { $bigint: value.toString() };
  if (Object.is(value, -0)) return { $number: "-0" };
  if (typeof value === "number" && !Number.isFinite(value)) return { $number: String(value) };
  if (typeof value !== "object" || value === null) return value;
  if (Array.isArray(value)) return value.map(valueToJson);
  if (types.isDate(value)) return { $date: value.toJSON() };
  if (Buffer.isBuffer(value)) return { $buffer: value.toString("base64") };
  if (types.isUint8Array(value)) return { $bytes: Buffer.from(value).toString("base64") };
  if (types.isSet(value)) return { $set: Array.from(value, valueToJson) };
  if (types.isMap(value)) return { $map: Array.from(value, (pair) => pair.map(valueToJson)) };
  const binary = binaryOf(value);
  if (binary) return { [`$${binary.kind}`]: Buffer.from(binary.bytes).toString("base64") };
  const properties = mapValues(value, valueToJson);
  if (Object.getPrototypeOf(value) === null) return { $bare: properties };
  return tagOf(value) ? { $object: properties } : properties;
}

/** The inverse of `valueToJson`. */
export function valueFromJson(json: unknown): unknown {
  return revived(json, 0, tags);
}

/** For a backup of format 1, in which an object with the tag of a typed array is only an object. */
export function valueFromFirstJson(json: unknown): unknown {
  return revived(json, 0, firstTags);
}

function revived(json: unknown, depth: number, known: typeof tags): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (depth > maxValueDepth) throw new PercolatorError("LIMIT_EXCEEDED", `A value nests deeper than ${maxValueDepth}.`);
  const revive: Revive = (inner) => revived(inner, depth + 1, known);
  if (Array.isArray(json)) return json.map(revive);
  const tag = tagOf(json, known);
  return tag ? tag(Object.values(json)[0], revive) : mapValues(json, revive);
}

function tagOf(object: object, known = tags): ReturnType<typeof tags.get> {
  const keys = Object.keys(object);
  return keys.length === 1 ? known.get(keys[0] as string) : undefined;
}

function mapValues(object: object, change: (value: unknown) => unknown): object {
  return Object.fromEntries(Object.entries(object).map(([key, value]) => [key, change(value)]));
}

function matching(tag: string, body: unknown, form: RegExp, expected: string): string {
  return typeof body === "string" && form.test(body) ? body : refuse(tag, expected);
}

/** Only the form that we write, since `Date` reads others by guessing. `null` is the invalid date. */
function dateFrom(body: unknown): Date {
  const date = new Date(typeof body === "string" ? body : Number.NaN);
  return date.toJSON() === body ? date : refuse("$date", 'a time such as "2030-01-31T09:30:00.000Z"');
}

function bytesFrom(tag: string, body: unknown): Buffer {
  const bytes = Buffer.from(typeof body === "string" ? body : "", "base64");
  return bytes.toString("base64") === body ? bytes : refuse(tag, "a string in base64");
}

function typedFrom(kind: BinaryKind, body: unknown): object {
  return binaryFrom(kind, bytesFrom(`$${kind}`, body)) ?? refuse(`$${kind}`, "the bytes of whole elements");
}

function pairsFrom(body: unknown): [unknown, unknown][] {
  const isPair = (pair: unknown): boolean => Array.isArray(pair) && pair.length === 2;
  return Array.isArray(body) && body.every(isPair) ? body : refuse("$map", "an array of [key, value] pairs");
}

function objectFrom(tag: string, body: unknown): object {
  return isJsonObject(body) ? body : refuse(tag, "an object");
}

export function isJsonObject(json: unknown): json is Record<string, unknown> {
  return typeof json === "object" && json !== null && !Array.isArray(json);
}

function refuse(tag: string, expected: string): never {
  throw invalid(`The tag ${tag} takes ${expected}.`);
}
