import { expect } from "vitest";
import { balances, codeOf, setBalances } from "../suite/site.js";
import { after, balanceNow, bank, before, bury, lockBalance, write, writing } from "./bank.js";
import { locking, reading, unlocking } from "./calls.js";
import { lockTtlMs, type Stage, scene } from "./stage.js";

const yearMs = 365 * 24 * 3600 * 1000;

/** Leaves an expired lock on zhao whose primary, wang, was never locked. Whoever meets it fences wang. */
async function strandLock(stage: Stage) {
  const owner = await stage.actor();
  const death = owner.die("before", locking("wang"));
  void owner.db.transaction((tx) => write(tx, { wang: 1, zhao: 1 }));
  await death;
  await stage.sleep(lockTtlMs + 10);
}

scene("a secondary is rolled forward however deep its primary's commit lies in history", async (stage) => {
  const other = await stage.client({ tuning: { headWrites: 2 } });
  await setBalances(other, before);
  await stage.rest();
  const owner = await stage.actor();
  void (await writing(owner.db, after)).commit();
  await owner.die("after", unlocking("wang"));

  await bury(other, "wang");

  expect(await stage.lockedRows()).toEqual(["li"]);
  expect(await balances(other)).toEqual({ wang: 10, li: 80 });
});

scene("an outcome of aborted holds though the commit point lands afterwards", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ timeoutMs: 1000 });
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = (await writing(owner.db, after)).commit().catch((error) => error);
  await commitPoint.arrived;
  owner.wire.connected = false;
  await commitPoint.fail();
  const error = await commit;
  expect(error.code).toBe("COMMIT_UNKNOWN");
  expect(await other.outcome(error.transaction)).toBe("aborted");

  await commitPoint.land();

  expect(await balances(other)).toEqual(before);
  expect(await other.outcome(error.transaction)).toBe("aborted");
});

scene("an owner that comes late to its secondary leaves the next lock there alone", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const secondary = owner.wire.intercept(unlocking("li"));
  await setBalances(owner.db, after);
  await secondary.arrived;
  expect(await balanceNow(other, "li")).toBe(80);
  const next = await writing(other, { li: 0 });
  await next.flush();

  await secondary.release();
  await stage.rest();
  await next.rollback();

  expect(await balances(other)).toEqual(after);
});

scene("the locks of a dead client expire though its clock ran far ahead", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  owner.process.skewMs = yearMs;
  void (await writing(owner.db, after)).commit();
  await owner.die("before", unlocking("wang"));

  expect(await codeOf(setBalances(other, { wang: 1 }))).toBe("ok");

  expect(await balances(other)).toEqual({ ...before, wang: 1 });
});

scene("fencing one transaction out of a cell leaves another's lock there", async (stage) => {
  const other = await bank(stage);
  await strandLock(stage);
  const tx = await writing(await stage.client(), { li: after.li, wang: after.wang });
  await tx.flush();

  expect(await balanceNow(other, "zhao")).toBeUndefined();
  expect((await stage.head("wang"))?.fence).toBeGreaterThan(0);
  await tx.commit();

  expect(await balances(other)).toEqual(after);
});

scene("a commit stands though a later transaction is fenced at its primary", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const death = owner.die("before", unlocking("li"));
  const tx = await writing(owner.db, after);
  await tx.commit();
  await death;
  await strandLock(stage);

  expect(await balanceNow(other, "zhao")).toBeUndefined();
  expect((await stage.head("wang"))?.fence).toBeGreaterThan(tx.startTs);

  expect(await balances(other)).toEqual(after);
});

scene("a fence outlasts a commit that leaves its cell unchanged", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await writing(owner.db, after);
  const prewrite = owner.wire.intercept(locking("wang"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;
  await stage.sleep(lockTtlMs + 10);
  expect(await balances(other)).toEqual(before);
  await other.transaction(async (tx) => write(tx, { zhao: await lockBalance(tx, "wang") }));

  await prewrite.release();

  expect(await commit).toBe("CONFLICT");
  expect(await balances(other)).toEqual({ ...before, zhao: before.wang });
});

scene("an owner that reports an unknown outcome leaves its secondaries to follow the primary", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ timeoutMs: 1000 });
  const tx = await writing(owner.db, after);
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = codeOf(tx.commit());
  await commitPoint.land();
  owner.wire.connected = false;
  await commitPoint.fail();
  expect(await commit).toBe("COMMIT_UNKNOWN");

  const inquiry = owner.wire.intercept(reading("wang"));
  owner.wire.connected = true;
  await inquiry.arrived;
  await stage.sleep(lockTtlMs);
  await inquiry.release();

  expect(await balances(other)).toEqual(after);
});

scene("a scan tells apart the locks of two transactions that had the same primary", async (stage) => {
  const other = await bank(stage);
  await setBalances(other, { zhao: 5 });
  const owner = await stage.actor();
  void (await writing(owner.db, after)).commit();
  await owner.die("after", unlocking("wang"));
  await (await writing(await stage.client(), { wang: 0, zhao: 70 })).flush();
  await stage.sleep(200);

  expect(await balances(other)).toEqual({ ...after, zhao: 5 });
});
