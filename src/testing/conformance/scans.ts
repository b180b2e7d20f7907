import assert from "node:assert/strict";
import { compareKeys, keyRange } from "../../store/key-range.js";
import { type Checks, everything, key, label, numberedKeys, textOf, wholeRow } from "./probe.js";

const grid = ["", "b", "d", "f"].flatMap((row) => ["", "b", "d"].map((column) => key(row, column)));

const ranges = [
  everything,
  { ...everything, limit: 4 },
  { ...everything, start: key("b", "b"), end: key("f", "b") },
  { ...everything, start: key("b", "c"), end: key("d", "c"), limit: 1 },
  { ...everything, start: key("a", "z"), end: key("f", "") },
  { ...everything, start: key("b", ""), end: key("b", "d") },
  { ...everything, start: key("b", "b"), end: key("b", "b") },
  { ...everything, start: key("f", "b"), end: key("b", "b") },
  { ...everything, start: key("x", "") },
  { ...everything, end: key("", "") },
  { ...everything, end: key("", "\0") },
  wholeRow(""),
  { ...wholeRow(""), limit: 1 },
  { ...wholeRow("b"), limit: 3 },
  wholeRow("c"),
  { ...wholeRow("d"), start: "b" },
  { ...wholeRow("d"), start: "a", end: "d" },
  { ...wholeRow("d"), start: "b", end: "b" },
  { ...wholeRow("d"), start: "d", end: "b" },
  { ...wholeRow("d"), end: "" },
];

export const scanChecks: Checks = {
  async "a scan includes its start and not its end, in both directions and at any limit"(probe) {
    assert.deepEqual(await probe.scan(everything), []);
    await probe.fill(grid);
    const scans = ranges.flatMap((range) => [range, { ...range, reverse: true }]);
    for (const scan of scans) {
      const { start, end } = keyRange(scan);
      const inside = grid.filter((key) => compareKeys(start, key) <= 0 && compareKeys(key, end) < 0).map(label);
      const found = (await probe.scan(scan)).map(label);
      assert.deepEqual({ scan, found }, { scan, found: scan.reverse ? inside.reverse() : inside });
    }
  },

  async "a scan gives current values and revisions, and with keysOnly still the revisions"(probe) {
    await probe.all(grid.map((key) => ({ kind: "put" as const, ...key, value: Buffer.from("old") })));
    const revisions = await probe.fill(grid);
    for (const scan of [everything, wholeRow("")]) {
      const count = scan === everything ? grid.length : 3;
      const full = await probe.scan(scan);
      assert.deepEqual(
        full.map((record) => textOf(record.value)),
        grid.slice(0, count).map(label),
      );
      for (const records of [full, await probe.scan({ ...scan, keysOnly: true })]) {
        assert.deepEqual(
          records.map((record) => record.revision),
          revisions.slice(0, count),
        );
      }
    }
  },

  async "a scan misses no lasting record while others come and go"(probe) {
    const writer = await probe.connect(probe.namespace);
    const lasting = numberedKeys(30);
    const passing = lasting.flatMap(({ row }) => [key(row, "a"), key(`${row}+`)]);
    await probe.fill(lasting);
    const churn = async (): Promise<void> => {
      for (let round = 0; round < 2; round++) {
        const revisions = await writer.fill(passing);
        await writer.all(passing.map((key, at) => ({ kind: "remove", ...key, expected: revisions[at] as string })));
      }
    };
    const look = async (reverse: boolean): Promise<void> => {
      for (const limit of [20, 1024]) {
        const records = await probe.scan({ ...everything, reverse, limit });
        for (const record of records) assert.equal(textOf(record.value), label(record));
        const found = new Set(records.map(label));
        for (const key of lasting) assert.ok(found.has(label(key)), `a scan skipped ${label(key)}`);
      }
    };
    await Promise.all([churn(), look(false), look(true)]);
  },
};
