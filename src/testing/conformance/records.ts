import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { maxBatchBytes, maxRecordBytes } from "../../store/contract.js";
import { type Checks, everything, key, numberedKeys, type Probe, times } from "./probe.js";

const a = key("a");

/** Bytes that do not compress. */
function noise(length: number, seed: number): Buffer {
  return createHash("shake128", { outputLength: length }).update(String(seed)).digest();
}

async function roundTrip(probe: Probe, values: Uint8Array[]): Promise<void> {
  const expected = values.map((value) => Buffer.from(value));
  const writes = numberedKeys(values.length).map((key, index) => ({ ...key, value: values[index] as Uint8Array }));
  await probe.all(
    writes.map((write, index) =>
      index % 2 ? { kind: "put" as const, ...write } : { kind: "swap" as const, ...write, expected: undefined },
    ),
  );
  const got = await probe.all(writes.map(({ row, column }) => ({ kind: "get" as const, row, column })));
  const scanned = await probe.scan(everything);
  for (const [index, bytes] of expected.entries()) {
    const seen = { "as handed over": values[index], "in a get": got[index]?.value, "in a scan": scanned[index]?.value };
    for (const [where, value] of Object.entries(seen)) {
      assert.ok(
        value instanceof Uint8Array && bytes.equals(value),
        `a value of ${bytes.length} bytes differs ${where}`,
      );
    }
  }
}

export const recordChecks: Checks = {
  async "a put writes whatever the record holds, and a get gives its value and revision"(probe) {
    assert.equal(await probe.read(a), undefined);
    for (const text of ["first", "second"]) {
      const revision = await probe.put(a, text);
      assert.deepEqual(await probe.read(a), { text, revision });
    }
    assert.equal(await probe.read(key("a", "other")), undefined);
    assert.equal(await probe.read(key("other")), undefined);
  },

  async "a swap writes only on the expected revision"(probe) {
    const first = await probe.swap(a, undefined, "first");
    assert.ok(first, "a swap creates an absent record");
    assert.equal(await probe.swap(a, undefined, "wrong"), undefined);
    const revision = await probe.swap(a, first, "second");
    assert.equal(await probe.swap(a, first, "wrong"), undefined);
    assert.deepEqual(await probe.read(a), { text: "second", revision });
  },

  async "a remove removes only on the expected revision, and only its own column"(probe) {
    const first = await probe.put(a, "first");
    const second = await probe.put(a, "second");
    const neighbour = await probe.put(key("a", "d"), "neighbour");
    assert.equal(await probe.remove(a, first), false);
    assert.deepEqual(await probe.read(a), { text: "second", revision: second });
    assert.equal(await probe.remove(a, second), true);
    assert.equal(await probe.remove(a, second), false);
    assert.equal(await probe.swap(a, second, "wrong"), undefined);
    assert.equal(await probe.read(a), undefined);
    const left = await probe.scan(everything);
    assert.deepEqual(
      left.map(({ column, revision }) => [column, revision]),
      [["d", neighbour]],
    );
  },

  async "a revision never comes back, for the same value, after a removal or on a new connection"(probe) {
    const revisions: (string | undefined)[] = [];
    for (const writer of [probe, probe, await probe.connect(probe.namespace)]) {
      const created = await writer.swap(a, undefined, "same");
      const swapped = await writer.swap(a, created, "same");
      const put = await writer.put(a, "same");
      revisions.push(created, swapped, put);
      assert.equal(await writer.remove(a, put), true);
    }
    for (const revision of revisions) assert.ok(typeof revision === "string" && revision !== "");
    assert.equal(new Set(revisions).size, revisions.length, `a revision was used twice: ${revisions}`);
  },

  async "values are any bytes, or none"(probe) {
    const odd = [
      new Uint8Array(0),
      Uint8Array.of(0),
      Uint8Array.of(0, 0, 0, 0, 0, 0, 0, 7),
      Uint8Array.of(0xff, 0xfe, 0xc0, 0x80, 0x0d, 0x0a, 0xed, 0xa0),
      Uint8Array.from(times(256, (byte) => byte)),
      Buffer.from("12345"),
      new Uint8Array(noise(64, 0)).subarray(10, 30),
    ];
    // Each twice, so that it meets both a put and a swap.
    await roundTrip(
      probe,
      odd.flatMap((value) => [value, value]),
    );
  },

  async "a batch of the longest records is written, read and scanned"(probe) {
    const count = Math.floor(maxBatchBytes / maxRecordBytes) + 1;
    await roundTrip(
      probe,
      times(count, (index) => noise(maxRecordBytes, index)),
    );
  },
};
