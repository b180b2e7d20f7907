import { crc32 } from "node:zlib";
import fc from "fast-check";
import { expect, test } from "vitest";
import { bucketOf } from "../../src/base/hash.js";
import { encodeRecord, seedOf } from "../../src/encoding/record.js";

const text = fc.string({ unit: "binary" });
const seeded = { seed: 1, numRuns: 500 };

test("a record's checksum is the CRC-32 of its key and bytes, whatever the script (seed 1)", () => {
  const property = fc.property(text, text, fc.uint8Array({ maxLength: 20_000, size: "max" }), (row, column, body) => {
    const record = Buffer.from(encodeRecord(body, seedOf({ row, column })));
    expect(record.subarray(0, -4).equals(body)).toBe(true);
    expect(record.readUInt32LE(body.length)).toBe(crc32(Buffer.concat([Buffer.from(`${row}\0${column}`), body])));
  });
  fc.assert(property, { ...seeded, numRuns: 100 });
});

test("a row's bucket is its CRC-32 modulo their number (seed 1)", () => {
  const property = fc.property(text, fc.integer({ min: 1, max: 4096 }), (row, buckets) => {
    expect(bucketOf(row, buckets)).toBe(crc32(row) % buckets);
  });
  fc.assert(property, seeded);
});
