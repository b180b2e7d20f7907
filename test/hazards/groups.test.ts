import type { Transaction } from "percolator-kv";
import { expect } from "vitest";

import { balance, balanceNow, bank, write } from "./bank.js";

import { atomicScene } from "./stage.js";

async function deposit(tx: Transaction) {
  write(tx, { wang: ((await balance(tx, "wang")) as number) + 1 });
}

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
