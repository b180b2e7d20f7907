import assert from "node:assert/strict";
import { maxBatchOperations, type Operation, type Page, type StoredRecord } from "../../store/contract.js";
import { type Checks, everything, key, label, numberedKeys, textOf, times, wholeRow } from "./probe.js";

export const batchChecks: Checks = {
  async "a mixed batch is answered in its own order"(probe) {
    const [a, b, c] = (await probe.fill([key("a"), key("b"), key("c"), key("d")])) as [string, string, string];
    const value = Buffer.from("new");
    const answers = await probe.all<Operation>([
      { kind: "swap", ...key("a"), expected: undefined, value },
      { kind: "remove", ...key("b"), expected: b },
      { kind: "get", ...key("absent") },
      { kind: "swap", ...key("c"), expected: c, value },
      { kind: "increment", amount: 5 },
      wholeRow("d"),
      { kind: "put", ...key("e"), value },
      { kind: "get", ...key("a") },
    ]);
    assert.deepEqual(answers.slice(0, 5), [undefined, true, undefined, (await probe.read(key("c")))?.revision, 5]);
    assert.deepEqual((answers[5] as Page).records.map(label), [label(key("d"))]);
    assert.equal(answers[6], (await probe.read(key("e")))?.revision);
    assert.equal((answers[7] as StoredRecord).revision, a);
  },

  async "a batch may hold the most operations"(probe) {
    const keys = numberedKeys(maxBatchOperations);
    const revisions = await probe.all(
      keys.map((key) => ({ kind: "swap" as const, ...key, expected: undefined, value: Buffer.from(label(key)) })),
    );
    const expected = keys.map((key, index) => [label(key), revisions[index]]);
    const got = await probe.all(keys.map((key) => ({ kind: "get" as const, ...key })));
    for (const records of [got, await probe.scan(everything)]) {
      assert.deepEqual(
        records.map((record) => record && [textOf(record.value), record.revision]),
        expected,
      );
    }
  },

  async "a batch may name one key twice"(probe) {
    const a = key("a");
    const texts = ["x", "y"];
    const holdsOneOf = async (revisions: (string | undefined)[]): Promise<string> => {
      const [record, again] = await probe.all(times(2, () => ({ kind: "get" as const, ...a })));
      assert.ok(record);
      assert.equal(again?.revision, record.revision);
      assert.equal(textOf(record.value), texts[revisions.indexOf(record.revision)]);
      return record.revision;
    };
    const swapTwice = async (expected: string | undefined): Promise<string> => {
      const swaps = texts.map((text) => ({ kind: "swap" as const, ...a, expected, value: Buffer.from(text) }));
      const revisions = await probe.all(swaps);
      assert.equal(revisions.filter(Boolean).length, 1, "of two swaps on one revision, one succeeds");
      return holdsOneOf(revisions);
    };
    await swapTwice(await swapTwice(undefined));
    const puts = await probe.all(texts.map((text) => ({ kind: "put" as const, ...a, value: Buffer.from(text) })));
    assert.notEqual(puts[0], puts[1]);
    const expected = await holdsOneOf(puts);
    assert.ok((await probe.all(times(2, () => ({ kind: "remove" as const, ...a, expected })))).includes(true));
    assert.equal(await probe.read(a), undefined);
  },

  async "with `ordered`, each operation of a batch sees those before it and none after"(probe) {
    assert.equal(typeof probe.traits.ordered, "boolean");
    if (!probe.traits.ordered) return;
    const keys = numberedKeys(20);
    const answers = await probe.all(
      keys.flatMap((key): Operation[] => [
        { kind: "get", ...key },
        { kind: "put", ...key, value: Buffer.from("new") },
        { kind: "increment", amount: 1 },
        { kind: "get", ...key },
        { ...everything, reverse: true, limit: 1 },
      ]),
    );
    for (const index of keys.keys()) {
      const [before, revision, count, after, page] = answers.slice(index * 5);
      assert.deepEqual(
        [before, count, (after as StoredRecord | undefined)?.revision, (page as Page).records[0]?.revision],
        [undefined, index + 1, revision, revision],
        "the store declares `ordered`, but ran a batch out of order",
      );
    }
  },
};
