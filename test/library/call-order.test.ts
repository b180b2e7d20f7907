import type { Transaction } from "percolator-kv";
import { expect } from "vitest";
import { balance, bank, lockBalance, write } from "../hazards/bank.js";
import { reading } from "../hazards/calls.js";
import { scene } from "../hazards/stage.js";
import { accounts, balances } from "../suite/site.js";

const reads = {
  get: (tx: Transaction) => balance(tx, "wang"),
  getRow: async (tx: Transaction) => (await tx.getRow(accounts, "wang"))?.balance,
  getForUpdate: (tx: Transaction) => lockBalance(tx, "wang"),
};

for (const [name, read] of Object.entries(reads)) {
  for (const ending of ["flush", "commit"] as const) {
    for (const flushed of [undefined, 5]) {
      const what = flushed ? "a flushed value" : "the snapshot's value";
      scene(`${name} gives ${what}, though a write and a ${ending} follow at once`, async (stage) => {
        const tx = await (await bank(stage)).begin();
        if (flushed) write(tx, { wang: flushed });
        await tx.flush();
        await balance(tx, "wang");

        const earlier = read(tx);
        write(tx, { wang: 1 });
        await tx[ending]();

        expect(await earlier).toBe(flushed ?? 100);
      });
    }
  }
}

scene("a get that is tried again does not show a write that was flushed meanwhile", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor();
  const tx = await db.begin();
  write(tx, { wang: 1 });
  await tx.flush();
  const firstTry = wire.intercept(reading("wang"));
  const earlier = balance(tx, "wang");
  await firstTry.arrived;
  write(tx, { wang: 2 });
  const flushing = tx.flush();
  await stage.rest();
  await firstTry.fail();
  await flushing;

  expect([await earlier, await balance(tx, "wang")]).toEqual([1, 2]);
});

for (const [change, value] of [
  ["overwrites", 1],
  ["deletes", undefined],
] as const) {
  scene(`a row delete holds for a cell that a later savepoint ${change} and then undoes`, async (stage) => {
    const db = await bank(stage);
    await db.transaction(async (tx) => {
      const deleting = tx.deleteRow(accounts, "wang");
      const undone = tx.savepoint(async () => {
        write(tx, { wang: value });
        await deleting;
        expect(await balance(tx, "wang")).toBe(value);
        throw new Error("undo");
      });
      await expect(undone).rejects.toThrow("undo");
    });

    expect(await balances(db)).toEqual({ li: 50 });
  });
}
