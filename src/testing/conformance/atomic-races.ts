import assert from "node:assert/strict";
import type { Count, Increment, Key, StoredRecord } from "../../store/contract.js";
import { stampOf } from "../../store/stamp.js";
import { rangeGuard } from "./atomics.js";
import { atomic, type Checks, ifDeclared, key, label, type Probe, swapOf, times } from "./probe.js";
import { rivals } from "./races.js";

const rounds = times(6, String);

interface Reading {
  readonly count: number;
  readonly records: (StoredRecord | undefined)[];
}

/** Reads the counter, and the records as soon after that as the store allows. */
async function readAfter(reader: Probe, counting: Count | Increment, keys: Key[]): Promise<Reading> {
  const gets = keys.map((key) => ({ kind: "get" as const, ...key }));
  if (!reader.traits.ordered) return { count: await reader.one(counting), records: await reader.all(gets) };
  const [count, ...records] = await reader.all([counting, ...gets]);
  return { count, records } as Reading;
}

export const atomicRaceChecks: Checks = ifDeclared("atomic", {
  async "of those that guard each other's writes, exactly one passes"(probe) {
    const callers = await rivals(probe);
    for (const round of rounds) {
      const keys = times(callers.length, (index) => key(`r${index}`, round));
      // In every other round, the guards are on absent records.
      const revisions = Number(round) % 2 ? await probe.fill(keys) : [];
      const guards = keys.map((key, index) => ({ ...key, expected: revisions[index] }));
      const stamps = await Promise.all(
        guards.map((own, index) =>
          callers[index]?.one(atomic({ guards: guards.toSpliced(index, 1), swaps: [swapOf(own, own.expected, "")] })),
        ),
      );
      assert.equal(stamps.filter(Boolean).length, 1, `guards and writes are not one step: ${stamps}`);
    }
  },

  async "of those that insert into a range that they guard, exactly one passes"(probe) {
    const callers = await rivals(probe);
    for (const round of rounds) {
      const ranges = [await rangeGuard(probe, key("a"), key("z"))];
      const stamps = await Promise.all(
        callers.map((caller, index) =>
          caller.one(atomic({ ranges, swaps: [swapOf(key(`r${index}`, round), undefined, "")] })),
        ),
      );
      assert.equal(stamps.filter(Boolean).length, 1, `range guards and writes are not one step: ${stamps}`);
    }
  },

  async "a stamp is above every earlier reading, and a reader at or above it sees every write"(probe) {
    const callers = await rivals(probe);
    const counts = probe.traits.optional?.includes("count");
    for (const round of rounds) {
      const keysOf = (writer: number) => [key(`a${writer}`, round), key(`z${writer}`, round)];
      const writers = callers.slice(0, 4);
      const keys = writers.flatMap((_, writer) => keysOf(writer));
      const earlier = await probe.increment();
      const [stamps, readings] = await Promise.all([
        Promise.all(
          writers.map((caller, writer) =>
            caller.one(atomic({ swaps: keysOf(writer).map((key) => swapOf(key, undefined, "")) })),
          ),
        ),
        Promise.all(
          callers
            .slice(4)
            .map((caller, at) =>
              readAfter(caller, counts && at < 2 ? { kind: "count" } : { kind: "increment", amount: 1 }, keys),
            ),
        ),
      ]);
      assert.equal(new Set(stamps).size, writers.length, `two operations share a stamp: ${stamps}`);
      for (const [at, key] of keys.entries()) {
        const stamp = stamps[Math.floor(at / 2)] ?? 0;
        assert.ok(stamp > earlier, `the stamp ${stamp} is not above the earlier count ${earlier}`);
        for (const { count, records } of readings.filter(({ count }) => count >= stamp)) {
          const record = records[at];
          assert.equal(
            record && stampOf(record.value),
            stamp,
            `a reader at ${count} missed the write of ${label(key)}`,
          );
        }
      }
    }
  },
});
