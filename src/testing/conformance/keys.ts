import assert from "node:assert/strict";
import type { Key } from "../../store/contract.js";
import { compareKeys } from "../../store/key-range.js";
import { type Checks, everything, key, label, textOf, wholeRow } from "./probe.js";

/** Texts that meet a separator, an escape, a pattern, a collation or the order of UTF-16. */
const oddTexts = [
  ...["", "\0", "\0\0", "\0\x01", "\x01", "\n", "\x1e", "\x1f", " ", "$a", "%00", "(", "*", "+", "-", ".", "10", "9"],
  ...[":", "A", "[", "\\", "__proto__", "a", "a\0", "a\0b", "a\x01", "a ", "a.b", "ab", "e\u0301", "{a}", "{}", "}"],
  ...["\x7f", "\x80", "\xe9", "\xff", "\ud7ff", "\ue000", "\ufeff", "\ufffd", "\uffff", "\u{10000}", "\u{10ffff}"],
];

/** Exactly `bytes` long, and mostly `unit`. */
function textOfBytes(unit: string, bytes: number): string {
  const unitBytes = Buffer.byteLength(unit);
  return unit.repeat(Math.floor(bytes / unitBytes)) + "x".repeat(bytes % unitBytes);
}

export const keyChecks: Checks = {
  async "odd rows and columns are distinct, and order by their UTF-8 bytes"(probe) {
    const keys = oddTexts.flatMap((text) => [key(text, ""), key(text, "b"), key("wide", text)]);
    keys.push(key("a", "\0b"), key("a", "\0"), key("", "a"), key("", "\0"), key("a", "\u{10ffff}"));
    await probe.fill(keys);
    keys.sort(compareKeys);
    const got = await probe.all(keys.map((key) => ({ kind: "get" as const, ...key })));
    assert.deepEqual(
      got.map((record) => record && textOf(record.value)),
      keys.map(label),
    );
    for (const reverse of [false, true]) {
      const inOrder = reverse ? keys.toReversed() : keys;
      assert.deepEqual((await probe.scan({ ...everything, reverse, limit: 60 })).map(label), inOrder.map(label));
      for (const row of ["wide", "", "a", "a\0", "\uffff", "\u{10ffff}"]) {
        const found = await probe.scan({ ...wholeRow(row), reverse, limit: 17 });
        assert.deepEqual(found.map(label), inOrder.filter((key) => key.row === row).map(label));
      }
    }
  },

  async "keys and bounds may be as long as maxKeyBytes"(probe) {
    const { maxKeyBytes } = probe.traits;
    assert.ok(Number.isInteger(maxKeyBytes) && maxKeyBytes >= 1000, "maxKeyBytes is at least 1,000");
    const keys: Key[] = ["k", "\0", "\u{1f600}"].flatMap((unit) =>
      [0, 500, maxKeyBytes].map((rowBytes) =>
        key(textOfBytes(unit, rowBytes), textOfBytes(unit, maxKeyBytes - rowBytes)),
      ),
    );
    const revisions = await probe.fill(keys);
    const sorted = keys.toSorted(compareKeys);
    for (const [index, long] of keys.entries()) {
      assert.deepEqual(await probe.read(long), { text: label(long), revision: revisions[index] });
      const pages = await probe.all([
        { ...everything, start: long, limit: 1 },
        { ...wholeRow(long.row), start: long.column, limit: 1 },
        { ...everything, end: long, reverse: true, limit: 1 },
      ]);
      const before = sorted[sorted.indexOf(long) - 1];
      assert.deepEqual(
        pages.map((page) => page.records.map(label)),
        [[label(long)], [label(long)], before ? [label(before)] : []],
      );
    }
  },
};
