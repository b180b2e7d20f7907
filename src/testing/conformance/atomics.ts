import assert from "node:assert/strict";
import {
  type Atomic,
  type Key,
  maxBatchBytes,
  maxBatchOperations,
  maxRecordBytes,
  type Operation,
  type RangeGuard,
  type StoredRecord,
} from "../../store/contract.js";
import { stampBytes, stampOf, withStamp } from "../../store/stamp.js";
import {
  atomic,
  type Checks,
  everything,
  ifDeclared,
  key,
  label,
  numberedKeys,
  type Probe,
  putOf,
  swapOf,
  times,
} from "./probe.js";

/** A guard on the range as it is now. */
export async function rangeGuard(probe: Probe, start: Key, end: Key): Promise<RangeGuard> {
  const records = await probe.scan({ ...everything, start, end });
  return { start, end, records: records.map(({ row, column, revision }) => ({ row, column, revision })) };
}

/** Runs an operation that must pass, on a namespace that holds no other records than it writes, in key order. */
async function assertWrites(probe: Probe, operation: Atomic, stamp: number): Promise<void> {
  assert.equal(await probe.one(operation), stamp, "the stamp is the counter after the addition");
  const writes = [...operation.swaps, ...operation.puts];
  const records = await probe.scan(everything);
  assert.deepEqual(records.map(label), writes.map(label));
  for (const [at, write] of writes.entries()) {
    const value = write.kind === "swap" ? withStamp(write.value, stamp) : write.value;
    assert.ok(records[at] && Buffer.compare(records[at].value, value) === 0, `${label(write)} has the wrong bytes`);
  }
}

export const atomicChecks: Checks = ifDeclared("atomic", {
  async "swaps get the stamp, puts do not, and all get new revisions"(probe) {
    const [a, b, c, d] = [key("a\0é"), key("b", ""), key("c"), key("d")] as const;
    const seen = new Set<string>();
    for (const stamp of [3, 2 ** 52 + 1]) {
      const [first, second] = [await probe.read(a), await probe.read(b)];
      const swaps = [swapOf(a, first?.revision, `a${stamp}`), swapOf(b, second?.revision, "")];
      const amount = stamp === 3 ? 3 : stamp - 3;
      await assertWrites(probe, atomic({ amount, swaps, puts: [putOf(c, `c${stamp}`), putOf(d, "")] }), stamp);
      for (const record of await probe.scan(everything)) seen.add(label(record) + record.revision);
    }
    assert.equal(seen.size, 8, "a revision was used again");
    assert.equal(await probe.one(atomic({ counterAtLeast: 2 ** 52 + 1 })), 2 ** 52 + 2);
    assert.equal(await probe.increment(), 2 ** 52 + 3);
  },

  async "nothing changes on a mismatch of any kind"(probe) {
    const [a, absent] = [key("a"), key("absent")];
    const stale = await probe.put(a, "old");
    const current = await probe.put(a, "new");
    const swap = swapOf(key("b"), await probe.put(key("b"), "old"), "new");
    await probe.increment(5);
    const before = await probe.scan(everything);
    const sound = atomic({
      counterAtLeast: 5,
      guards: [
        { ...a, expected: current },
        { ...absent, expected: undefined },
      ],
      swaps: [swap, swapOf(key("c"), undefined, "new")],
      puts: [putOf(key("d"), "new")],
    });
    const wrongGuards = [
      { ...a, expected: stale },
      { ...a, expected: undefined },
      { ...absent, expected: stale },
    ];
    const mismatches: Partial<Atomic>[] = [
      { counterAtLeast: 6 },
      { ranges: [{ start: a, end: absent, records: [] }] },
      ...wrongGuards.map((guard) => ({ guards: [...sound.guards, guard] })),
      ...wrongGuards.map((guard) => ({ swaps: [...sound.swaps, swapOf(guard, guard.expected, "new")] })),
    ];
    for (const mismatch of mismatches) {
      assert.equal(
        await probe.one({ ...sound, ...mismatch }),
        undefined,
        `it passed with ${Object.keys(mismatch)} wrong`,
      );
      assert.deepEqual(await probe.scan(everything), before, "a mismatch changed a record");
    }
    assert.equal(await probe.one(sound), 6, "a mismatch moved the counter");
    assert.deepEqual([await probe.read(a), await probe.read(absent)], [{ text: "new", revision: current }, undefined]);
  },

  async "a range guard sees inserts, removals and changes, within its bounds only"(probe) {
    const [start, inner, end] = [key("b", "b"), key("c\0"), key("d", "d")];
    const drop = async (key: Key): Promise<boolean> => probe.remove(key, (await probe.read(key))?.revision ?? "");
    const changes: [what: string, holds: boolean, change: () => Promise<unknown>][] = [
      ["inserts outside it", true, () => probe.fill([key("b", "a"), end])],
      ["an insert into an empty range", false, () => probe.put(inner, "")],
      ["an insert at its start", false, () => probe.put(start, "")],
      ["an insert after its last record", false, () => probe.put(key("d", "c"), "")],
      ["changes outside it", true, () => probe.fill([key("b", "a"), end])],
      ["a change", false, () => probe.put(inner, "")],
      ["a removal and an insert", false, () => Promise.all([drop(inner), probe.put(key("c"), "")])],
      ["a removal", false, () => drop(key("d", "c"))],
    ];
    for (const [what, holds, change] of changes) {
      const ranges = [
        await rangeGuard(probe, end, start),
        await rangeGuard(probe, start, start),
        await rangeGuard(probe, start, end),
        await rangeGuard(probe, key("b", "b"), key("b", "c")),
      ];
      assert.ok(await probe.one(atomic({ ranges })), `a range guard failed before ${what}`);
      await change();
      assert.equal((await probe.one(atomic({ ranges }))) !== undefined, holds, `a range guard misjudged ${what}`);
    }
  },

  async "each one in an `ordered` batch sees what came before it"(probe) {
    if (!probe.traits.ordered) return;
    const [a, b, c] = [key("a"), key("b"), key("c")];
    const expected = await probe.put(a, "old");
    const emptyRow = (row: string): RangeGuard => ({ start: key(row, ""), end: key(row, "z"), records: [] });
    const steps: [Operation, answer: number | undefined][] = [
      [atomic({ guards: [{ ...a, expected }], swaps: [swapOf(b, undefined, "first")] }), 1],
      [atomic({ swaps: [swapOf(b, undefined, "second")] }), undefined],
      [atomic({ ranges: [emptyRow("b")] }), undefined],
      [atomic({ counterAtLeast: 1, amount: 2, swaps: [swapOf(a, expected, "new")], puts: [putOf(c, "first")] }), 3],
      [atomic({ guards: [{ ...a, expected }] }), undefined],
      [atomic({ ranges: [{ ...emptyRow("a"), records: [{ ...a, revision: expected }] }] }), undefined],
      [atomic({ ranges: [emptyRow("d")], puts: [putOf(c, "last")] }), 4],
      [{ kind: "increment", amount: 1 }, 5],
      [atomic({ counterAtLeast: 5 }), 6],
    ];
    const get = { kind: "get", ...b } as const;
    const [before, ...answers] = await probe.all([get, ...steps.map(([operation]) => operation), get]);
    const after = answers.pop() as StoredRecord | undefined;
    assert.deepEqual(
      answers,
      steps.map(([, answer]) => answer),
    );
    assert.deepEqual([before, after && stampOf(after.value), (await probe.read(c))?.text], [undefined, 1, "last"]);
    assert.deepEqual((await probe.scan(everything)).map(label), [a, b, c].map(label));
  },

  async "one may hold the most records"(probe) {
    const keys = numberedKeys(maxBatchOperations);
    await assertWrites(probe, atomic({ swaps: keys.map((key) => swapOf(key, undefined, label(key))) }), 1);
    const range = await rangeGuard(probe, everything.start, everything.end);
    assert.equal(await probe.one(atomic({ ranges: [range] })), 2);
    const guards = range.records.map(({ row, column, revision }) => ({ row, column, expected: revision }));
    assert.equal(await probe.one(atomic({ guards })), 3);
    await probe.put(keys.at(-1) as Key, "changed");
    for (const stale of [{ ranges: [range] }, { guards }]) assert.equal(await probe.one(atomic(stale)), undefined);
  },

  async "one may hold the most bytes"(probe) {
    const swaps = times(Math.ceil(maxBatchBytes / maxRecordBytes), (at) =>
      swapOf(key(`r${at}`), undefined, String(at).repeat(maxRecordBytes - stampBytes)),
    );
    await assertWrites(probe, atomic({ swaps }), 1);
  },
});
