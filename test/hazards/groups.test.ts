import type { Transaction } from "percolator-kv";
import { expect, test } from "vitest";
import { codeOf } from "../suite/site.js";
import { balance, balanceNow, bank, write } from "./bank.js";
import { nth } from "./calls.js";
import { atomicScene, lockTtlMs, play } from "./stage.js";

async function deposit(tx: Transaction) {
  write(tx, { wang: ((await balance(tx, "wang")) as number) + 1 });
}

async function abortAfter(moment: Promise<void>, microtasks: number, abort: AbortController) {
  await moment;
  for (let left = microtasks; left > 0; left--) await undefined;
  abort.abort();
}

atomicScene("a member that is cancelled at any moment after its return is told the truth", async (stage) => {
  const db = await bank(stage);
  const { batcher } = db.client;
  let expected = 100;
  const told = new Set<string>();
  for (let microtasks = 0; microtasks < 12; microtasks++) {
    const abort = new AbortController();
    let runs = 0;
    const cancelled = async (tx: Transaction) => {
      await deposit(tx);
      // The group takes its writes a few microtasks after this moment.
      if (++runs === 2) void abortAfter(batcher.afterPromises(), microtasks, abort);
    };
    const calls = [
      db.transaction(deposit),
      db.transaction(cancelled, { signal: abort.signal }),
      db.transaction(deposit),
    ];
    const codes = await Promise.all(calls.map(codeOf));
    expected += codes.filter((code) => code === "ok").length;
    told.add(codes[1]);
    expect(await balanceNow(db, "wang"), `after ${microtasks} microtasks`).toBe(expected);
    await stage.rest();
  }
  expect(told).toContain("ABORTED");
});

atomicScene("a slow member does not hold up its group, and its runs never overlap", async (stage) => {
  const db = await bank(stage);
  let [runs, running, most] = [0, 0, 0];
  const dawdle = async (tx: Transaction) => {
    most = Math.max(most, ++running);
    try {
      await deposit(tx);
      if (++runs === 2) await stage.sleep(500);
    } finally {
      running--;
    }
  };
  const [first, slow, last] = [deposit, dawdle, deposit].map((fn) => db.transaction(fn));
  expect(await stage.msTaken(() => Promise.all([first, last]))).toBeLessThan(100);
  await slow;
  expect([runs, most, await balanceNow(db, "wang")]).toEqual([3, 1, 103]);
});

test("a conflict during a commit does not hide that its outcome is unknown", () =>
  play(false, async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor();
    const stamp = owner.wire.intercept(nth(2, ({ kind }) => kind === "increment"));
    const paying = codeOf(owner.db.transaction(deposit, { commit: "async" }));
    await stamp.arrived;
    // Its lock stands, so a reader commits it. Then its heartbeat misses the lock.
    expect(await codeOf(balanceNow(other, "wang"))).toBe("ok");
    await stage.sleep(lockTtlMs);
    owner.wire.connected = false;
    await stamp.fail();
    expect(await paying).toBe("COMMIT_UNKNOWN");
    expect(await balanceNow(other, "wang")).toBe(101);
  }));
