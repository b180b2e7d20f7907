import { expect } from "vitest";
import { balancesIn, setBalances } from "../suite/site.js";
import { balance, before, bury, lockBalance, write, writing } from "./bank.js";
import { doing } from "./calls.js";
import { atomicScene, scene } from "./stage.js";

scene("old writes stay readable when the owner of an unchanged primary dies moving them", async (stage) => {
  const other = await stage.client();
  const { commitTs } = await (await writing(other, { wang: 1 })).commit();
  for (let value = 2; value <= 6; value++) await setBalances(other, { wang: value });
  const owner = await stage.actor();
  const tx = await owner.db.begin();
  expect(await lockBalance(tx, "wang")).toBe(6);
  write(tx, { li: 80 });
  void tx.commit();

  await owner.die("before", doing("put", "history"));

  expect(await balance(await other.snapshot({ at: commitTs }), "wang")).toBe(1);
});

scene("a snapshot at the very commit that created a cell finds it in history", async (stage) => {
  const db = await stage.client();
  const { commitTs } = await (await writing(db, before)).commit();
  await bury(db, "wang");

  expect(await balancesIn(await db.snapshot({ at: commitTs }))).toEqual(before);
});

atomicScene("a snapshot can be opened at the newest timestamp of the store", async (stage) => {
  const db = await stage.client();
  await setBalances(db, before);
  await stage.rest();
  const { ts } = await db.snapshot();

  expect(await balancesIn(await db.snapshot({ at: ts }))).toEqual(before);
});
