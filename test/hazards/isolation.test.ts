import { expect } from "vitest";
import { balances, balancesIn, codeOf, setBalances } from "../suite/site.js";
import { after, balance, bank, before, lockBalance, write, writing } from "./bank.js";
import { doing, locking, reading, unlocking } from "./calls.js";
import { countRuns, register } from "./counting.js";
import { lockTtlMs, scene } from "./stage.js";

scene("a read whose answer comes after the snapshot has moved shows the new snapshot", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await owner.db.begin();
  const answer = owner.wire.intercept(reading("li"));
  const read = balance(tx, "li");
  await answer.land();
  await setBalances(other, after);
  expect(await lockBalance(tx, "wang")).toBe(70);

  await answer.release();

  expect(await read).toBe(80);
});

scene("a serializable scan conflicts with an insert, though its range has outgrown a page", async (stage) => {
  const other = await bank(stage);
  const db = await stage.client({ isolation: "serializable", tuning: { pageRecords: 3 } });
  const [first, second] = [await db.begin(), await db.begin()];
  expect(await balancesIn(first)).toEqual(before);
  expect(await balancesIn(second)).toEqual(before);
  write(first, { zhao: 1 });
  write(second, { xu: 1 });

  expect(await codeOf(first.commit())).toBe("ok");
  expect(await codeOf(second.commit())).toBe("CONFLICT");

  expect(await balances(other)).toEqual({ ...before, zhao: 1 });
});

scene("a serializable transaction that is pushed checks its reads again", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const first = await owner.db.begin({ isolation: "serializable" });
  expect(await balance(first, "li")).toBe(before.li);
  write(first, { wang: 0 });
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = codeOf(first.commit());
  await commitPoint.arrived;

  const second = await other.begin({ isolation: "serializable" });
  expect(await balance(second, "wang")).toBe(before.wang);
  write(second, { li: 0 });
  await second.commit();
  await commitPoint.release();

  expect(await commit).toBe("CONFLICT");
  expect(await balances(other)).toEqual({ wang: before.wang, li: 0 });
});

scene("a push outlasts the heartbeats of a slow commit", async (stage) => {
  const other = await bank(stage);
  await register(other, [countRuns]);
  const owner = await stage.actor();
  const tx = await writing(owner.db, after);
  const notification = owner.wire.intercept(doing("put", "notifications"));
  const commit = tx.commit();
  await notification.arrived;
  const snapshot = await other.snapshot();
  expect(await balance(snapshot, "wang")).toBe(before.wang);
  await stage.sleep(lockTtlMs / 2);

  await notification.release();
  await commit;

  expect(await balancesIn(snapshot)).toEqual(before);
});

scene("locking reads made together each give the newest value", async (stage) => {
  const other = await bank(stage);
  const tx = await (await stage.client()).begin();

  await setBalances(other, { li: 80 });

  expect(await Promise.all([lockBalance(tx, "wang"), lockBalance(tx, "li")])).toEqual([before.wang, 80]);
});

scene("a serializable scan heeds an insert that has yet to reach its commit point", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const first = await owner.db.begin({ isolation: "serializable" });
  const second = await other.begin({ isolation: "serializable" });
  expect(await balancesIn(first)).toEqual(before);
  expect(await balancesIn(second)).toEqual(before);
  write(first, { zhao: 1 });
  write(second, { xu: 1 });
  const commitPoint = owner.wire.intercept(unlocking("zhao"));
  const commit = codeOf(first.commit());
  await commitPoint.arrived;

  await second.commit();
  await commitPoint.release();

  expect(await commit).toBe("CONFLICT");
  expect(await balances(other)).toEqual({ ...before, xu: 1 });
});

scene("an owner whose seal is applied twice commits above a reader who pushed it again", async (stage) => {
  const [other, owner] = [await bank(stage), await stage.actor()];
  const point = owner.wire.intercept(unlocking("wang"));
  const commit = (await writing(owner.db, after)).commit();
  await point.arrived;
  await balance(await other.snapshot(), "wang");
  const seal = owner.wire.intercept(locking("wang"));
  await point.release();
  await seal.land();
  await seal.land();
  const secondLook = owner.wire.intercept(reading("wang"));
  await seal.release();
  await secondLook.arrived;
  const snapshot = await other.snapshot();
  expect(await balance(snapshot, "wang")).toBe(before.wang);

  await secondLook.release();
  await commit;

  expect(await balancesIn(snapshot)).toEqual(before);
});

scene("a write skew is refused while the younger transaction is at its commit point", async (stage) => {
  const [db, rival] = [await bank(stage), await stage.actor()];
  const [older, younger] = [await writing(db, { wang: 0 }), await writing(rival.db, { li: 0 })];
  await Promise.all([balance(older, "li"), balance(younger, "wang")]);
  const point = rival.wire.intercept(unlocking("li"));
  const second = codeOf(younger.commit());
  await point.arrived;
  const first = await codeOf(older.commit());
  await point.release();

  expect([first, await second].sort()).toEqual(["CONFLICT", "ok"]);
});

scene("a read set that was widened still holds its last cell", async (stage) => {
  const db = await stage.client({ tuning: { keptReads: 2 } });
  const tx = await writing(db, { sum: 0 });
  for (const row of "abc") await balance(tx, row);
  await setBalances(db, { c: 1 });

  expect(await codeOf(tx.commit())).toBe("CONFLICT");
});
