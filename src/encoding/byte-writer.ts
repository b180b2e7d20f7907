import { markAsUntransferable } from "node:worker_threads";
import { checksum } from "../base/hash.js";
import { shortBytes, writeShortAscii } from "../base/short-text.js";

const slabBytes = 8 * 1024;

/** Memory that short records share, since allocating it costs more than writing them. */
class Slab {
  readonly buffer: Buffer;
  readonly memory: ArrayBufferLike;
  used = 0;

  constructor(bytes: number) {
    this.buffer = Buffer.allocUnsafeSlow(bytes);
    this.memory = this.buffer.buffer;
    // A store that hands a value to another thread must not take the rest with it. Bun has no such mark.
    if (bytes === slabBytes && !process.versions.bun) markAsUntransferable(this.memory);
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
