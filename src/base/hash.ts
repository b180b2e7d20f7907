import { crc32 } from "node:zlib";

/** Spreads text evenly over `buckets`. Stored keys depend on it, so it can never change. */
export function bucketOf(text: string, buckets: number): number {
  return crc32(text) % buckets;
}
