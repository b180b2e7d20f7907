import { crc32 } from "node:zlib";
import { PercolatorError } from "../base/errors.js";
import type { Key } from "../store/contract.js";

/** Up to here, a loop copies faster than a call does. */
const shortBytes = 16;

export class ByteWriter {
  length = 0;
  private buffer: Buffer;

  constructor(expectedBytes: number) {
    this.buffer = Buffer.allocUnsafe(expectedBytes);
  }

  byte(value: number): void {
    this.reserve(1)[this.length++] = value;
  }

  /** A non-negative safe integer, seven bits a byte, lowest first. */
  uint(value: number): void {
    const buffer = this.reserve(8);
    let rest = value;
    for (; rest >= 128; rest = Math.floor(rest / 128)) buffer[this.length++] = (rest & 127) | 128;
    buffer[this.length++] = rest;
  }

  float(value: number): void {
    this.length = this.reserve(8).writeDoubleLE(value, this.length);
  }

  raw(value: Uint8Array): void {
    const buffer = this.reserve(value.length);
    if (value.length > shortBytes) buffer.set(value, this.length);
    else for (let at = 0; at < value.length; at++) buffer[this.length + at] = value[at] as number;
    this.length += value.length;
  }

  bytes(value: Uint8Array): void {
    this.uint(value.length);
    this.raw(value);
  }

  text(value: string, encoding: "utf8" | "utf16le" = "utf8"): void {
    const bytes = Buffer.byteLength(value, encoding);
    this.uint(bytes);
    this.length += this.reserve(bytes).write(value, this.length, encoding);
  }

  finish(): Uint8Array {
    return new Uint8Array(this.buffer.buffer, this.buffer.byteOffset, this.length);
  }

  /** Ends a stored record with its checksum. With its key's seed, it will not open under any other key. */
  finishRecord(seed = 0): Uint8Array {
    const checksum = crc32(this.finish(), seed);
    this.length = this.reserve(4).writeUInt32LE(checksum, this.length);
    return this.finish();
  }

  private reserve(bytes: number): Buffer {
    if (this.length + bytes > this.buffer.length) {
      const grown = Buffer.allocUnsafe(Math.max(this.buffer.length * 2, this.length + bytes + 16));
      this.buffer.copy(grown, 0, 0, this.length);
      this.buffer = grown;
    }
    return this.buffer;
  }
}

export class ByteReader {
  private at = 0;
  private wrapped: Buffer | undefined;

  constructor(
    private readonly source: Uint8Array,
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
    return this.buffer.toString(encoding, this.skip(this.uint()), this.at);
  }

  list<T>(item: (reader: ByteReader) => T): T[] {
    const items: T[] = [];
    for (let count = this.uint(); count > 0; count--) items.push(item(this));
    return items;
  }

  private get buffer(): Buffer {
    this.wrapped ??= Buffer.from(this.source.buffer, this.source.byteOffset, this.source.length);
    return this.wrapped;
  }

  private skip(bytes: number): number {
    if (this.at + bytes > this.end) throw new PercolatorError("CORRUPT", "A stored record ends too early.");
    this.at += bytes;
    return this.at - bytes;
  }
}

/** The checksum of any bytes followed by their own checksum. */
const crcResidue = 0x2144df1c;

export function seedOf(key: Key): number {
  return crc32(`${key.row}\0${key.column}`);
}

function isIntact(record: Uint8Array, seed = 0): boolean {
  return record.length > 4 && crc32(record, seed) === crcResidue;
}

/** Opens a stored record. `what` names it in the error if it is damaged. */
export function recordReader(record: Uint8Array, what: () => string, seed = 0): ByteReader {
  if (isIntact(record, seed)) return new ByteReader(record, record.length - 4);
  throw corrupt(`The stored ${what()} is damaged: its checksum is wrong`);
}

export function corrupt(fault: string): PercolatorError {
  return new PercolatorError("CORRUPT", `${fault}. Check the store, and restore from a backup.`);
}

export function encodeRecord(body: Uint8Array, seed = 0): Uint8Array {
  const writer = new ByteWriter(body.length + 4);
  writer.raw(body);
  return writer.finishRecord(seed);
}

export function encodeJson(body: object): Uint8Array {
  return encodeRecord(Buffer.from(JSON.stringify(body)));
}

export function decodeJson<Body>(record: Uint8Array, what: string): Body {
  return JSON.parse(new TextDecoder().decode(recordReader(record, () => what).raw()));
}

/** For a record that is safe to do without, so that damage to it does not stop background work for good. */
export function decodeHint<Body>(record: Uint8Array): Body | undefined {
  return isIntact(record) ? decodeJson(record, "record") : undefined;
}
