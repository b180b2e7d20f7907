import crc32 from "crc-32";

// Stored records and keys depend on all of this, so it can never change. Node's own CRC-32 is the same function, but a
// call into it takes longer than a head does to sum.

/** The CRC-32 of the bytes, continuing from that of what came before them. It is signed. */
export function checksum(bytes: Uint8Array, before = 0): number {
  return crc32.buf(bytes, before);
}

/** The same for well-formed text, as UTF-8. */
export function textChecksum(text: string, before = 0): number {
  return crc32.str(text, before);
}

/** Spreads text evenly over `buckets`. */
export function bucketOf(text: string, buckets: number): number {
  return (textChecksum(text) >>> 0) % buckets;
}
