import { expect } from "vitest";
import { accounts, balances, collect } from "../suite/site.js";
import { after, balance, bank, before, lockBalance, write, writing } from "./bank.js";
import { locking } from "./calls.js";
import { scene } from "./stage.js";

scene("a write made while a flush of its cell is under way is committed", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await writing(owner.db, { wang: 0, li: 80 });
  const prewrite = owner.wire.intercept(locking("wang"));
  const flush = tx.flush();
  await prewrite.arrived;

  write(tx, { wang: 70 });
  await prewrite.release();
  await flush;
  await tx.commit();

  expect(await balances(other)).toEqual(after);
});

scene("a scan shows writes that were made and flushed ahead of its cursor", async (stage) => {
  const tx = await (await bank(stage)).begin();
  const scan = tx.scan(accounts);
  expect((await scan.next()).value).toMatchObject({ row: "li" });

  write(tx, { wang: 70, zhao: 30 });
  await tx.flush();

  expect(await collect(scan)).toMatchObject([
    { row: "wang", value: 70 },
    { row: "zhao", value: 30 },
  ]);
});

scene("flushed writes are committed though only a locking read follows them", async (stage) => {
  const db = await bank(stage);
  const tx = await writing(db, after);
  await tx.flush();

  await lockBalance(tx, "zhao");
  await tx.commit();

  expect(await balances(db)).toEqual(after);
});

scene("a cell that was locked, written and flushed reads as it was written", async (stage) => {
  const tx = await (await bank(stage)).begin();
  expect(await lockBalance(tx, "wang")).toBe(before.wang);

  write(tx, { wang: 70 });
  await tx.flush();

  expect(await balance(tx, "wang")).toBe(70);
});

scene("a savepoint that fails undoes the savepoints that succeeded within it", async (stage) => {
  const db = await bank(stage);

  await db.transaction(async (tx) => {
    write(tx, { zhao: 1 });
    const outer = tx.savepoint(async () => {
      write(tx, { wang: 70 });
      await tx.savepoint(() => write(tx, { li: 80 }));
      throw new Error("changed my mind");
    });
    await expect(outer).rejects.toThrow("changed my mind");
  });

  expect(await balances(db)).toEqual({ ...before, zhao: 1 });
});

scene("a row delete that is under way when its savepoint fails deletes nothing", async (stage) => {
  const db = await bank(stage);

  await db.transaction(async (tx) => {
    const failing = tx.savepoint(() => {
      void tx.deleteRow(accounts, "wang");
      throw new Error("changed my mind");
    });
    await expect(failing).rejects.toThrow("changed my mind");
    write(tx, { zhao: 1 });
  });

  expect(await balances(db)).toEqual({ ...before, zhao: 1 });
});
