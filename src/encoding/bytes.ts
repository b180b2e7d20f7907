import { markAsUntransferable } from "node:worker_threads";
import { PercolatorError } from "../base/errors.js";
import { checksum, textChecksum } from "../base/hash.js";
import { shortBytes, writeShortAscii } from "../base/short-text.js";
import type { Key } from "../store/contract.js";

const slabBytes = 8 * 1024;

/** Memory that short records share, since allocating it costs more than writing them. */
class Slab {
  readonly buffer: Buffer;
  readonly memory: ArrayBufferLike;
  used = 0;

  constructor(bytes: number) {
    this.buffer = Buffer.allocUnsafeSlow(bytes);
    this.memory = this.buffer.buffer;
    // A store that hands a value to another thread must not take the rest with it.
    if (bytes === slabBytes) markAsUntransferable(this.memory);
  }
}

/** A writer keeps its slab to itself, since a getter in a user's value may start another. */
let idleSlab: Slab | undefined;

/** Writes once: it is spent after `finish`. */
export class ByteWriter {
  private slab: Slab;
  private at: number;

  constructor() {
    this.slab = idleSlab ?? new Slab(slabBytes);
    this.at = this.slab.used;
    idleSlab = undefined;
  }

  get length(): number {
    return this.at - this.slab.used;
  }

  byte(value: number): void {
    this.reserve(1)[this.at++] = value;
  }

  /** A non-negative safe integer, seven bits a byte, lowest first. */
  uint(value: number): void {
    const buffer = this.reserve(8);
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) buffer[this.at++] = (rest & 127) | 128;
    buffer[this.at++] = rest;
  }

  float(value: number): void {
    this.at = this.reserve(8).writeDoubleLE(value, this.at);
  }

  raw(source: Uint8Array, start = 0, end: number = source.length): void {
    const buffer = this.reserve(end - start);
    if (end - start > shortBytes) buffer.set(source.subarray(start, end), this.at);
    else for (let from = start, to = this.at; from < end; ) buffer[to++] = source[from++] as number;
    this.at += end - start;
  }

  bytes(source: Uint8Array, start = 0, end: number = source.length): void {
    this.uint(end - start);
    this.raw(source, start, end);
  }

  text(value: string, encoding: "utf8" | "utf16le" = "utf8"): void {
    if (encoding === "utf8" && writeShortAscii(this.reserve(1 + shortBytes), this.at + 1, value)) {
      this.byte(value.length);
      this.at += value.length;
      return;
    }
    const bytes = Buffer.byteLength(value, encoding);
    this.uint(bytes);
    this.rawText(value, encoding, bytes);
  }

  rawText(value: string, encoding: "utf8" | "utf16le" = "utf8", bytes = Buffer.byteLength(value, encoding)): void {
    const buffer = this.reserve(bytes);
    this.at += buffer.write(value, this.at, bytes, encoding);
  }

  finish(): Uint8Array {
    const { slab } = this;
    const bytes = new Uint8Array(slab.memory, slab.used, this.length);
    slab.used = this.at;
    if (slab.buffer.length === slabBytes) idleSlab = slab;
    return bytes;
  }

  /** Ends a stored record with its checksum. With its key's seed, it will not open under any other key. */
  finishRecord(seed = 0): Uint8Array {
    const sum = checksum(new Uint8Array(this.slab.memory, this.slab.used, this.length), seed);
    this.at = this.reserve(4).writeInt32LE(sum, this.at);
    return this.finish();
  }

  private reserve(bytes: number): Buffer {
    if (this.at + bytes > this.slab.buffer.length) this.grow(bytes);
    return this.slab.buffer;
  }

  private grow(bytes: number): void {
    const { slab, length } = this;
    this.slab = new Slab(Math.max(slabBytes, 2 * length, length + bytes + 16));
    this.at = slab.buffer.copy(this.slab.buffer, 0, slab.used, this.at);
  }
}

export class ByteReader {
  private wrapped: Buffer | undefined;

  constructor(
    readonly source: Uint8Array,
    public at = 0,
    private readonly end: number = source.length,
  ) {}

  get done(): boolean {
    return this.at === this.end;
  }

  byte(): number {
    return this.source[this.skip(1)] as number;
  }

  uint(): number {
    let value = 0;
    for (let scale = 1; ; scale *= 128) {
      const byte = this.byte();
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
  }

  float(): number {
    return this.buffer.readDoubleLE(this.skip(8));
  }

  /** A view of the source, not a copy. */
  raw(length: number = this.end - this.at): Uint8Array {
    return new Uint8Array(this.source.buffer, this.source.byteOffset + this.skip(length), length);
  }

  bytes(): Uint8Array {
    return this.raw(this.uint());
  }

  text(encoding: "utf8" | "utf16le" = "utf8"): string {
    return this.rawText(encoding, this.uint());
  }

  rawText(encoding: "utf8" | "utf16le" = "utf8", bytes: number = this.end - this.at): string {
    return this.buffer.toString(encoding, this.skip(bytes), this.at);
  }

  list<T>(item: (reader: ByteReader) => T): T[] {
    const count = this.uint();
    // Each item takes a byte at least.
    if (count > this.end - this.at) throw endsEarly();
    const items = new Array<T>(count);
    for (let index = 0; index < count; index++) items[index] = item(this);
    return items;
  }

  /** Gives where the skipped bytes start. */
  skip(bytes: number): number {
    if (this.at + bytes > this.end) throw endsEarly();
    this.at += bytes;
    return this.at - bytes;
  }

  private get buffer(): Buffer {
    const { source } = this;
    this.wrapped ??= Buffer.isBuffer(source) ? source : Buffer.from(source.buffer, source.byteOffset, source.length);
    return this.wrapped;
  }
}

function endsEarly(): PercolatorError {
  return new PercolatorError("CORRUPT", "A stored record ends too early.");
}

/** The checksum of any bytes followed by their own checksum. */
const crcResidue = 0x2144df1c;

export function seedOf(key: Key): number {
  return textChecksum(key.column, textChecksum("\0", textChecksum(key.row)));
}

function isIntact(record: Uint8Array, seed = 0): boolean {
  return record.length > 4 && checksum(record, seed) === crcResidue;
}

/** Opens a stored record. `what` names it in the error if it is damaged. */
export function recordReader(record: Uint8Array, what: () => string, seed = 0): ByteReader {
  if (isIntact(record, seed)) return new ByteReader(record, 0, record.length - 4);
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
  return isIntact(record) ? JSON.parse(new ByteReader(record, 0, record.length - 4).rawText()) : undefined;
}
