import { writeShortAscii } from "../../base/short-text.js";

const array32 = 0xdd;
const string32 = 0xdb;
const float64 = 0xcb;
const headerBytes = 5;

/**
 * Writes the little of MessagePack that the script reads. One packed argument costs the driver and the server
 * far less than hundreds of short ones.
 */
export class Packer {
  private buffer = Buffer.allocUnsafe(16 * 1024);
  private end = 0;

  list(length: number): void {
    this.reserve(headerBytes);
    this.header(array32, length);
  }

  flag(value: boolean): void {
    this.reserve(1);
    this.buffer[this.end++] = value ? 0xc3 : 0xc2;
  }

  /** A whole number that is not negative. */
  number(value: number): void {
    this.reserve(9);
    this.buffer[this.end++] = value < 0x80 ? value : float64;
    if (value >= 0x80) this.end = this.buffer.writeDoubleBE(value, this.end);
  }

  /** One string: the text, then the bytes. */
  string(text: string, bytes?: Uint8Array): void {
    const moreBytes = bytes?.length ?? 0;
    this.reserve(headerBytes + 3 * text.length + moreBytes);
    const start = this.end + headerBytes;
    const textBytes = writeShortAscii(this.buffer, start, text) ? text.length : this.buffer.write(text, start);
    if (bytes) this.buffer.set(bytes, start + textBytes);
    this.header(string32, textBytes + moreBytes);
    this.end += textBytes + moreBytes;
  }

  /** Gives a copy of what `write` has written. */
  pack(write: () => void): Buffer {
    this.end = 0;
    write();
    const packed = Buffer.allocUnsafe(this.end);
    this.buffer.copy(packed, 0, 0, this.end);
    return packed;
  }

  private header(type: number, length: number): void {
    this.buffer[this.end] = type;
    this.end = this.buffer.writeUInt32BE(length, this.end + 1);
  }

  private reserve(bytes: number): void {
    if (this.end + bytes <= this.buffer.length) return;
    this.buffer = Buffer.concat([this.buffer.subarray(0, this.end)], 2 * (this.end + bytes));
  }
}
