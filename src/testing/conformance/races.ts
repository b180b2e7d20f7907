import assert from "node:assert/strict";
import type { Operation, StoredRecord } from "../../store/contract.js";
import { type Checks, everything, key, numberedKeys, type Probe, textOf, times, wholeRow } from "./probe.js";

/** Eight callers on two connections. */
export async function rivals(probe: Probe): Promise<Probe[]> {
  const other = await probe.connect(probe.namespace);
  return times(8, (index) => (index % 2 ? other : probe));
}

export const raceChecks: Checks = {
  async "a read on another connection sees every acknowledged write"(probe) {
    const other = await probe.connect(probe.namespace);
    const a = key("a");
    const seenBy = async (reader: Probe): Promise<(string | undefined)[]> => [
      (await reader.read(a))?.revision,
      (await reader.scan(everything))[0]?.revision,
      (await reader.scan(wholeRow("a")))[0]?.revision,
    ];
    for (let round = 0; round < 4; round++) {
      const [writer, reader] = round % 2 ? [probe, other] : [other, probe];
      const created = await writer.put(a, "created");
      assert.deepEqual(await seenBy(reader), [created, created, created], "a read is stale");
      const swapped = await writer.swap(a, created, "swapped");
      assert.deepEqual(await seenBy(reader), [swapped, swapped, swapped], "a read is stale");
      await writer.remove(a, swapped as string);
      assert.deepEqual(await seenBy(reader), [undefined, undefined, undefined], "a read is stale");
    }
  },

  async "of racing swaps and removes on one revision, exactly one succeeds"(probe) {
    const callers = await rivals(probe);
    const a = key("a");
    let expected: string | undefined;
    for (let round = 0; round < 12; round++) {
      const answers = await Promise.all(
        callers.map((caller, index) =>
          expected && (index + round) % 4 === 0 ? caller.remove(a, expected) : caller.swap(a, expected, String(index)),
        ),
      );
      assert.equal(answers.filter(Boolean).length, 1, `compare-and-set is not atomic: ${answers}`);
      const winner = answers.findIndex(Boolean);
      const revision = answers[winner];
      const record = await probe.read(a);
      assert.deepEqual(record, revision === true ? undefined : { text: String(winner), revision });
      expected = record?.revision;
    }
  },

  async "the counter starts at 0, is exact when large, and is no record"(probe) {
    assert.equal(await probe.increment(), 1);
    assert.equal(await probe.increment(2 ** 52), 2 ** 52 + 1);
    assert.equal(await probe.increment(2), 2 ** 52 + 3);
    assert.deepEqual(await probe.scan(everything), []);
  },

  async "racing increments are all counted, each once"(probe) {
    const increments = times(3, () => ({ kind: "increment" as const, amount: 3 }));
    const counts = (await Promise.all((await rivals(probe)).map((caller) => caller.all(increments)))).flat();
    assert.deepEqual(
      counts.sort((a, b) => a - b),
      times(24, (index) => 3 * (index + 1)),
    );
  },

  async "with `ordered`, a read after an increment sees the writes before every earlier increment"(probe) {
    if (!probe.traits.ordered) return;
    const callers = await rivals(probe);
    const keys = numberedKeys(callers.length);
    for (const round of times(10, String)) {
      const batches = callers.map(async (caller, index) => {
        const [, count, ...records] = await caller.all<Operation>([
          { kind: "put", ...(keys[index] ?? key("")), value: Buffer.from(round) },
          { kind: "increment", amount: 1 },
          ...keys.map((key) => ({ kind: "get" as const, ...key })),
        ]);
        return { count: count as number, records: records as (StoredRecord | undefined)[] };
      });
      const results = await Promise.all(batches);
      for (const reader of results) {
        for (const [index, writer] of results.entries()) {
          if (writer.count > reader.count) continue;
          const record = reader.records[index];
          assert.equal(record && textOf(record.value), round, "the store declares `ordered`, but a read came early");
        }
      }
    }
  },
};
