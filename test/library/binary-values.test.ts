import { createHash } from "node:crypto";
import { open } from "percolator-kv";
import { exportBackup, restoreBackup, valueFromJson, valueToJson } from "percolator-kv/admin";
import { expect, onTestFinished, test } from "vitest";
import { things } from "../suite/site.js";

async function newDb() {
  const db = await open("memory:");
  onTestFinished(() => db.close());
  return db;
}

const bytes = Uint8Array.from({ length: 40 }, (_, at) => at + 1);
const classes = [Int8Array, Uint8ClampedArray, Int16Array, Uint16Array, Int32Array, Uint32Array, Float32Array];
const values = [
  ...[...classes, Float64Array, BigInt64Array, BigUint64Array].map((Typed) => new Typed(bytes.buffer, 8, 3)),
  bytes.buffer,
  new ArrayBuffer(0),
  Float32Array.of(-0, Number.NaN, Infinity),
  new Float64Array(1000).fill(0.1),
  { $Float32Array: "AACAPw==" },
];

test("typed arrays and ArrayBuffer come back equal, also through a backup", async () => {
  const [db, copy] = [await newDb(), await newDb()];
  await db.transaction((tx) => tx.setRow(things, "row", { ...values, nested: new Map([["all", values]]) } as never));
  await restoreBackup(copy, exportBackup(db));
  for (const each of [db, copy])
    expect(await each.getRow(things, "row")).toStrictEqual({ ...values, nested: new Map([["all", values]]) });
  const read = (await db.get(things, "row", "6")) as Float32Array;
  expect([read.byteOffset, read.buffer.byteLength]).toEqual([0, 12]);
});

test("their JSON is little-endian, and is refused with part of an element", () => {
  expect(valueToJson(Float32Array.of(1))).toEqual({ $Float32Array: "AACAPw==" });
  expect(() => valueFromJson({ $Float32Array: "AACA" })).toThrow("whole elements");
});

test("in a backup of format 1, an object with such a tag is an object", async () => {
  const value = { $Float32Array: "AACAPw==" };
  const text = [
    { kind: "percolator-kv backup", format: 1 },
    { kind: "cell", table: "things", row: "row", column: "column", value },
  ].map((line) => `${JSON.stringify(line)}\n`);
  const sha256 = createHash("sha256").update(text.join("")).digest("hex");
  const db = await newDb();
  await restoreBackup(db, [...text, JSON.stringify({ kind: "end", cells: 1, observers: 0, sha256 })]);
  expect(await db.get(things, "row", "column")).toStrictEqual(value);
});
