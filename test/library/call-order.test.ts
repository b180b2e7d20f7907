import { type Transaction, table } from "percolator-kv";
import { expect } from "vitest";
import { balance, balanceNow, bank, lockBalance, write, writing } from "../hazards/bank.js";
import { doing, nth, reading } from "../hazards/calls.js";
import { scene } from "../hazards/stage.js";
import { accounts, balances, codeOf } from "../suite/site.js";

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

scene("a row delete covers a column whose own delete is undone before the row is read", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    const failing = tx.savepoint(async () => {
      tx.delete(accounts, "wang", "balance");
      throw new Error("undone");
    });
    await Promise.all([expect(failing).rejects.toThrow("undone"), tx.deleteRow(accounts, "wang")]);
  });

  expect(await balanceNow(db, "wang")).toBeUndefined();
});

scene("a row delete stands when a rival savepoint's delete of the same row is undone", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    const failing = tx.savepoint(async () => {
      await tx.deleteRow(accounts, "wang");
      await stage.sleep(40);
      throw new Error("undone");
    });
    await stage.sleep(20);
    await tx.savepoint(() => tx.deleteRow(accounts, "wang"));
    await expect(failing).rejects.toThrow("undone");
  });

  expect(await balanceNow(db, "wang")).toBeUndefined();
});

scene("a read that is called after a row delete sees it, as a write would", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    const [, was] = await Promise.all([tx.deleteRow(accounts, "wang"), tx.getForUpdate(accounts, "wang", "balance")]);
    tx.set(accounts, "wang", "balance", ((was as number | undefined) ?? 0) + 1);
  });

  expect(await balanceNow(db, "wang")).toBe(1);
});

scene("getRow sees all of a row delete that is under way", async (stage) => {
  const wide = table<Record<string, number>>("wide");
  const { db, wire } = await stage.actor();
  const columns = Object.fromEntries(Array.from({ length: 200 }, (_, index) => [`c${index}`, 1]));
  await db.transaction((tx) => tx.setRow(wide, "row", columns));
  await stage.rest();
  const tx = await db.begin();
  const secondPage = wire.intercept(nth(2, doing("scanRow", "heads")));
  const deleting = tx.deleteRow(wide, "row");
  await secondPage.arrived;
  const row = tx.getRow(wide, "row");
  await stage.rest();
  await secondPage.release();
  await deleting;

  expect(await row).toBeUndefined();
});

scene("a serializable commit covers a read that was called before it", async (stage) => {
  await bank(stage);
  const { db, wire } = await stage.actor();
  const first = await db.begin({ isolation: "serializable" });
  const second = await (await stage.client()).begin({ isolation: "serializable" });
  const wang = await balance(second, "wang");
  write(second, { li: 0 });
  await second.commit();

  const slow = wire.intercept(reading("li"));
  const li = balance(first, "li");
  await slow.arrived;
  write(first, { wang: 0 });
  const committing = codeOf(first.commit());
  await stage.rest();
  await slow.release();

  // Each missed the other's write, which no serial order allows.
  expect({ wang, li: await li, commit: await committing }).toEqual({ wang: 100, li: 50, commit: "CONFLICT" });
});

scene("a write that follows an unawaited flush and row delete survives both", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    write(tx, { li: 1 });
    const steps = [tx.flush(), tx.deleteRow(accounts, "wang")];
    write(tx, { wang: 7 });
    await Promise.all(steps);
  });
  expect(await balances(db)).toEqual({ wang: 7, li: 1 });
});

scene("a flush that waited its turn does not put an older write over a newer one", async (stage) => {
  const db = await bank(stage);
  await db.transaction(async (tx) => {
    write(tx, { wang: 1 });
    const flushes = Promise.all([tx.flush(), tx.flush()]);
    write(tx, { wang: 2 });
    await balance(tx, "li");
    await tx.savepoint(() => flushes);
  });
  expect(await balanceNow(db, "wang")).toBe(2);
});

scene("a locking read sees the last flush, though an earlier read was answered late", async (stage) => {
  await bank(stage);
  const owner = await stage.actor({ tuning: { keptHeads: 2 } });
  const tx = await writing(owner.db, { li: 1, wang: 1 });
  await tx.flush();
  const read = owner.wire.intercept(reading("wang"));
  const early = balance(tx, "wang");
  await read.land();
  for (const writes of [{ wang: 2, a: 0 }, { b: 0 }]) {
    write(tx, writes);
    await tx.flush();
  }
  await read.release();
  expect(await early).toBe(1);

  expect(await lockBalance(tx, "wang")).toBe(2);
});

scene("a read that the caller has given up on does not fail the commit", async (stage) => {
  const other = await bank(stage);
  const { db, wire } = await stage.actor();
  const tx = await db.begin();
  wire.intercept(reading("li"));
  await Promise.race([balance(tx, "li"), stage.sleep(100)]);
  write(tx, { wang: 1 });

  // It waits for the read to be tried again, since a write may follow from it.
  await tx.commit();
  expect(await balanceNow(other, "wang")).toBe(1);
});
