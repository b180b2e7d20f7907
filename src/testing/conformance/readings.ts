import assert from "node:assert/strict";
import { now, sleep } from "../../base/unfaked.js";
import type { Operation } from "../../store/contract.js";
import { type Checks, everything, ifDeclared, key, times } from "./probe.js";
import { rivals } from "./races.js";

const count = { kind: "count" } as const;
const increment = { kind: "increment", amount: 1 } as const;
const time = { kind: "time" } as const;
const dayMs = 24 * 60 * 60 * 1000;

const countChecks: Checks = {
  async "a count is exact and changes nothing"(probe) {
    assert.deepEqual(await probe.all([count, count]), [0, 0]);
    assert.equal(await probe.increment(2 ** 52 + 1), 2 ** 52 + 1);
    assert.deepEqual(await probe.all<Operation>([{ kind: "get", ...key("a") }, count]), [undefined, 2 ** 52 + 1]);
    assert.equal(await probe.increment(), 2 ** 52 + 2);
    assert.equal(await (await probe.connect(`${probe.namespace}-2`)).one(count), 0);
    assert.deepEqual(await probe.scan(everything), []);
  },

  async "a count is never below one that any connection has been given"(probe) {
    const callers = await rivals(probe);
    let highest = 0;
    for (let round = 0; round < 4; round++) {
      const racing = callers.map(async (caller, index) => {
        for (const operation of [index === round ? increment : count, count]) {
          const least = highest;
          const counted = await caller.one(operation);
          assert.ok(counted >= least, `the counter went back from ${least} to ${counted}`);
          highest = Math.max(highest, counted);
        }
      });
      await Promise.all(racing);
    }
  },

  async "a count in an `ordered` batch sees the increments before it and none after"(probe) {
    if (!probe.traits.ordered) return;
    const answers = await probe.all(times(9, (at): Operation => (at % 2 ? increment : count)));
    assert.deepEqual(answers, [0, 1, 1, 2, 2, 3, 3, 4, 4]);
  },
};

const timeChecks: Checks = {
  async "the clock gives milliseconds since 1970, and runs"(probe) {
    const [first] = await probe.all<Operation>([time, { kind: "get", ...key("a") }]);
    assert.ok(typeof first === "number" && Math.abs(first - now()) < dayMs, `the store's clock says ${first}`);
    const other = await probe.connect(probe.namespace);
    // A clock may tick only once a second.
    for (let waitMs = 2; (await other.one(time)) <= first; waitMs *= 2) {
      assert.ok(waitMs < 2000, "the store's clock stands still");
      await sleep(waitMs);
    }
    assert.deepEqual(await probe.scan(everything), []);
    assert.equal(await probe.increment(), 1);
  },
};

export const readingChecks: Checks = { ...ifDeclared("count", countChecks), ...ifDeclared("time", timeChecks) };
