import { PercolatorError } from "../base/errors.js";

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
