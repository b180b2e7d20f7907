import { types } from "node:util";
import { invalid, PercolatorError } from "../base/errors.js";
import { type BinaryKind, binaryFrom, binaryKinds, binaryOf } from "./binary.js";
import { ByteReader } from "./byte-reader.js";
import { ByteWriter } from "./byte-writer.js";
import { corrupt } from "./record.js";

export const maxValueBytes = 16 * 1024 * 1024;
export const maxValueDepth = 1000;

/** Stored: the numbers never change. */
const tag = {
  undefined: 0,
  null: 1,
  false: 2,
  true: 3,
  natural: 4,
  negative: 5,
  float: 6,
  text: 7,
  illFormedText: 8,
  bigint: 9,
  date: 10,
  bytes: 11,
  buffer: 12,
  array: 13,
  object: 14,
  bareObject: 15,
  map: 16,
  set: 17,
  binary: 18,
} as const;

/**
 * Captures a value, or refuses one that would not come back equal. `where` names the cell in errors.
 * The format is our own because the common ones lose -0, lone surrogates or a key named `__proto__`.
 */
export function encodeValue(value: unknown, where: () => string): Uint8Array {
  if (value === undefined) throw invalid(`The value for ${where()} is undefined. Use delete to remove a cell.`);
  const encoder = new Encoder(where);
  encoder.value(value);
  return encoder.writer.finish();
}

class Encoder {
  readonly writer = new ByteWriter();
  private readonly ancestors: object[] = [];

  constructor(private readonly where: () => string) {}

  value(value: unknown): void {
    if (typeof value === "number") this.number(value);
    else if (typeof value === "string") this.text(value);
    else if (typeof value === "boolean") this.writer.byte(value ? tag.true : tag.false);
    else if (value === null) this.writer.byte(tag.null);
    else if (value === undefined) this.writer.byte(tag.undefined);
    else if (typeof value === "object") this.nested(value);
    else if (typeof value === "bigint") this.start(tag.bigint).text(value.toString(16));
    else this.refuse(`a ${typeof value}`);
    this.checkRoom(0);
  }

  private number(value: number): void {
    if (!Number.isSafeInteger(value) || Object.is(value, -0)) this.start(tag.float).float(value);
    else this.start(value < 0 ? tag.negative : tag.natural).uint(Math.abs(value));
  }

  private text(value: string): void {
    this.checkRoom(value.length);
    if (value.isWellFormed()) this.start(tag.text).text(value);
    else this.start(tag.illFormedText).text(value, "utf16le");
  }

  private nested(value: object): void {
    if (this.ancestors.length === maxValueDepth) {
      if (new Set(this.ancestors).size < maxValueDepth) this.refuse("a reference to itself");
      throw new PercolatorError("LIMIT_EXCEEDED", `The value for ${this.where()} nests deeper than ${maxValueDepth}.`);
    }
    this.ancestors.push(value);
    this.object(value);
    this.ancestors.pop();
  }

  /** Goes by the name of the class, so that values from another realm work and subclasses do not. */
  private object(value: object): void {
    const prototype = Object.getPrototypeOf(value);
    const kind: unknown = prototype?.constructor?.name;
    if (prototype === null) this.properties(tag.bareObject, value);
    else if (kind === "Object" && Object.getPrototypeOf(prototype) === null) this.properties(tag.object, value);
    else if (kind === "Array" && Array.isArray(value)) {
      this.checkRoom(value.length);
      this.checkPlain(value, value.length);
      this.items(tag.array, value.length, value);
    } else if ((kind === "Uint8Array" || kind === "Buffer") && types.isUint8Array(value)) {
      this.checkRoom(value.length);
      this.start(kind === "Buffer" ? tag.buffer : tag.bytes).bytes(value);
    } else if (types.isDate(value) && isPlainDate(value)) {
      this.checkPlain(value, 0);
      this.start(tag.date).float(value.getTime());
    } else if (kind === "Set" && types.isSet(value)) {
      this.checkPlain(value, 0);
      this.items(tag.set, value.size, value);
    } else if (kind === "Map" && types.isMap(value)) {
      this.checkPlain(value, 0);
      this.items(tag.map, value.size, [...value].flat());
    } else this.binary(binaryOf(value) ?? this.refuse(`an instance of ${kind || "a class"}`));
  }

  private binary({ kind, bytes }: { kind: BinaryKind; bytes: Uint8Array }): void {
    this.checkRoom(bytes.length);
    this.start(tag.binary).byte(binaryKinds.indexOf(kind));
    this.writer.bytes(bytes);
  }

  private properties(kind: number, value: object): void {
    const keys = Object.keys(value);
    const symbols = Object.getOwnPropertySymbols(value);
    if (symbols.some((key) => Object.prototype.propertyIsEnumerable.call(value, key))) this.refuse("a symbol as a key");
    this.start(kind).uint(keys.length);
    for (const key of keys) {
      this.text(key);
      this.value((value as Record<string, unknown>)[key]);
    }
  }

  private items(kind: number, count: number, items: Iterable<unknown>): void {
    this.start(kind).uint(count);
    for (const item of items) this.value(item);
  }

  private start(kind: number): ByteWriter {
    this.writer.byte(kind);
    return this.writer;
  }

  /** Its only properties must be the indexes below `length`. */
  private checkPlain(value: object, length: number): void {
    const keys = Object.keys(value);
    if (keys.length === length && (length === 0 || keys.at(-1) === String(length - 1))) return;
    this.refuse(`a built-in ${value.constructor.name} with holes or extra properties`);
  }

  private checkRoom(bytes: number): void {
    if (this.writer.length + bytes <= maxValueBytes) return;
    const fault = `The value for ${this.where()} takes more than ${maxValueBytes / 2 ** 20} MiB`;
    throw new PercolatorError("LIMIT_EXCEEDED", `${fault}. Split it over several cells.`);
  }

  private refuse(what: string): never {
    const allowed = "JSON values, bigint, Date, typed arrays, ArrayBuffer, Map and Set";
    throw invalid(`The value for ${this.where()} holds ${what}, which would not come back equal. Use ${allowed}.`);
  }
}

/** Fake timers put a subclass in the place of `Date`. Its instances may outlive it, and then name the real class. */
function isPlainDate(date: Date): boolean {
  return date.constructor === Date || date.constructor.name === "Date";
}

/** Gives a new copy each time. */
export function decodeValue(bytes: Uint8Array, start = 0, end: number = bytes.length): unknown {
  return read(new ByteReader(bytes, start, end));
}

function read(reader: ByteReader): unknown {
  const kind = reader.byte();
  switch (kind) {
    case tag.undefined:
      return undefined;
    case tag.null:
      return null;
    case tag.false:
    case tag.true:
      return kind === tag.true;
    case tag.natural:
      return reader.uint();
    case tag.negative:
      return -reader.uint();
    case tag.float:
      return reader.float();
    case tag.text:
      return reader.text();
    case tag.illFormedText:
      return reader.text("utf16le");
    case tag.bigint: {
      const hex = reader.text();
      return hex.startsWith("-") ? -BigInt(`0x${hex.slice(1)}`) : BigInt(`0x${hex}`);
    }
    case tag.date:
      return new Date(reader.float());
    case tag.bytes:
      return reader.bytes().slice();
    case tag.buffer:
      return Buffer.from(reader.bytes().slice().buffer);
    case tag.binary:
      return readBinary(reader);
    case tag.array:
      return reader.list(read);
    case tag.object:
      return Object.fromEntries(reader.list(readPair) as [string, unknown][]);
    case tag.bareObject:
      return Object.setPrototypeOf(Object.fromEntries(reader.list(readPair) as [string, unknown][]), null);
    case tag.map:
      return new Map(reader.list(readPair));
    case tag.set:
      return new Set(reader.list(read));
    default:
      throw corrupt(`A stored value has the unknown type ${kind}`);
  }
}

function readBinary(reader: ByteReader): object {
  const kind = binaryKinds[reader.byte()];
  const value = kind && binaryFrom(kind, reader.bytes());
  if (value) return value;
  throw corrupt("A stored typed array has an unknown kind or a broken length");
}

function readPair(reader: ByteReader): [unknown, unknown] {
  return [read(reader), read(reader)];
}
