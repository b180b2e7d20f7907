import { expect } from "vitest";
import { clientsRow } from "../../src/encoding/keys.js";
import { balances, balancesIn, codeOf, setBalances } from "../suite/site.js";
import { after, balance, balanceNow, bank, before, bury, lockBalance, remove, write, writing } from "./bank.js";
import { doing, locking, reading, unlocking } from "./calls.js";
import { deadAfterMs, lockTtlMs, scene } from "./stage.js";
import { forbidUnhandled } from "./unhandled.js";

scene("an owner that cannot fence its primary reports an unknown outcome (pingcap/tidb#20150)", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const prewrite = owner.wire.intercept(locking("li"));
  const commit = owner.db.transaction((tx) => write(tx, after)).catch((error) => error);
  await prewrite.arrived;
  owner.wire.connected = false;
  await prewrite.fail();

  const error = await commit;
  await prewrite.land();

  expect(error.code).toBe("COMMIT_UNKNOWN");
  expect(await balances(other)).toEqual(after);
  expect(other.stats().recovered).toBe(1);
  expect(await other.outcome(error.transaction)).toBe("committed");
});

scene("an owner that gives up has fenced its primary, so its late prewrite completes nothing", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const cancel = new AbortController();
  const tx = await writing(owner.db, after, { signal: cancel.signal });
  const prewrite = owner.wire.intercept(locking("li"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;

  cancel.abort();

  expect(await commit).toBe("ABORTED");
  expect(await stage.head("wang")).toMatchObject({ fence: tx.startTs, lock: undefined });
  await prewrite.land();
  expect(await stage.lockedRows()).toEqual(["li"]);
  expect(await balances(other)).toEqual(before);
});

for (const unanswered of ["wang", "li"]) {
  for (const rivals of ["lock", "overwrite"]) {
    scene(`a recovered owner succeeds though others ${rivals} ${unanswered} (tikv/tikv#12369)`, async (stage) => {
      const other = await bank(stage);
      const owner = await stage.actor({ commit: "async" });
      const prewrite = owner.wire.intercept(locking(unanswered));
      let runs = 0;
      const commit = owner.db.transaction((tx) => {
        runs++;
        write(tx, after);
      });
      await prewrite.land();
      expect(await balances(other)).toEqual(after);
      if (rivals === "lock") await lockBalance(await other.begin(), unanswered);
      else await bury(other, "wang", "li");
      await stage.rest();

      const sent = await owner.sends(() => prewrite.fail().then(() => commit));

      expect(runs).toBe(1);
      expect(sent.filter(locking(unanswered))).toEqual([]);
      expect(await balances(other)).toEqual(rivals === "lock" ? after : { wang: 10, li: 10 });
    });
  }
}

for (const stalled of ["wang", "li"]) {
  scene(
    `valueless locks that expire before the upgrade of ${stalled} commit nothing (pingcap/tidb#33641)`,
    async (stage) => {
      const other = await bank(stage);
      const owner = await stage.actor({ commit: "async" });
      const tx = await owner.db.begin();
      for (const row of ["wang", "unchanged", "li"]) await lockBalance(tx, row);
      write(tx, after);
      const upgrade = owner.wire.intercept(locking(stalled));
      const commit = codeOf(tx.commit());
      await upgrade.arrived;
      owner.process.freeze();
      await stage.sleep(lockTtlMs + 10);

      await setBalances(other, { unchanged: 1 });
      await upgrade.release();
      owner.process.thaw();

      expect(await commit).toBe("CONFLICT");
      expect(await balances(other)).toEqual({ ...before, unchanged: 1 });
    },
  );
}

scene("valueless locks that expire after the acknowledgement undo nothing (pingcap/tidb#33641)", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const tx = await owner.db.begin();
  for (const row of ["unchanged primary", "unchanged", "li"]) await lockBalance(tx, row);
  write(tx, after);
  await tx.commit();
  owner.process.freeze();
  await stage.sleep(lockTtlMs + 10);
  expect(await stage.lockedRows()).toEqual(["li", "unchanged", "wang"]);

  await setBalances(other, { unchanged: 1 });

  expect(await balances(other)).toEqual({ ...after, unchanged: 1 });
});

scene("a snapshot taken between an acknowledgement and its recovery never misses the commit", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, after));
  await death;

  expect(await balanceNow(other, "li")).toBe(80);
  expect(other.stats()).toMatchObject({ recovered: 1, recoveredRestarts: 1 });
});

scene("a recovered owner does not bring back a secondary that was deleted and collected", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const prewrite = owner.wire.intercept(locking("li"));
  const commit = codeOf(owner.db.transaction((tx) => write(tx, after)));
  await prewrite.land();
  expect(await balances(other)).toEqual(after);
  await remove(other, "li");
  await stage.rest();
  // Its lease lapses while its other calls still get through.
  owner.process.skewMs = -deadAfterMs;
  const lookAtPrimary = owner.wire.intercept(reading("wang"));
  await stage.sleep(2100);
  owner.wire.intercept((call) => call.kind === "put" && call.row === clientsRow);
  await other.gc({ keepMs: 0 });
  expect(await stage.head("li")).toBeUndefined();

  await prewrite.fail();
  await stage.rest();
  await lookAtPrimary.release();
  expect(await commit).toBe("ok");
  await stage.rest();

  expect(await balances(other)).toEqual({ wang: 70 });
});

scene("a scan that meets a recovered write leaves no rejection unhandled", async (stage) => {
  const other = await bank(stage);
  await (await writing(other, { li: 1 })).flush();
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await setBalances(owner.db, { wang: 70 });
  await death;
  const tx = await other.begin();
  await balanceNow(other, "wang");
  forbidUnhandled();

  expect(await codeOf(balancesIn(tx))).toBe("CONFLICT");
  await tx.rollback();
  await stage.rest();
});

scene("another transaction's lock does not complete an async commit", async (stage) => {
  const other = await bank(stage);
  const rival = await other.begin();
  expect(await lockBalance(rival, "li")).toBe(50);
  const owner = await stage.actor({ commit: "async" });
  void (await writing(owner.db, after)).commit();

  await owner.die("after", locking("wang"));

  expect(await stage.lockedRows()).toEqual(["li", "wang"]);
  expect(await balances(other)).toEqual(before);
});

scene("a snapshot never misses an acknowledged commit that was recovered and moved to history", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, after));
  await death;
  const snapshot = await other.snapshot();
  expect(await balances(other)).toEqual(after);

  await bury(other, "li");

  await expect(balance(snapshot, "li")).rejects.toMatchObject({ code: "CONFLICT" });
});

scene("an acknowledged async commit of a single cell outlives its owner", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, { wang: 70 }));
  await death;
  await stage.sleep(lockTtlMs + 10);

  expect(await balanceNow(other, "wang")).toBe(70);
});

scene("an async owner that was overtaken commits its secondaries at the timestamp of the recovery", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, after));
  await commitPoint.arrived;
  const { ts: beforeRecovery } = await other.snapshot();
  expect(await balanceNow(other, "wang")).toBe(after.wang);
  expect(await stage.lockedRows()).toEqual(["li"]);

  await commitPoint.release();
  await stage.rest();

  expect(await stage.lockedRows()).toEqual([]);
  expect(await balancesIn(await other.snapshot({ at: beforeRecovery }))).toEqual(before);
  expect(await balances(other)).toEqual(after);
});

scene("a recovery stores the history that the dead owner did not", async (stage) => {
  const other = await stage.client();
  const { commitTs } = await (await writing(other, { wang: 1 })).commit();
  for (let value = 2; value <= 6; value++) await setBalances(other, { wang: value });
  const owner = await stage.actor({ commit: "async" });
  void (await writing(owner.db, { wang: 7 })).commit();
  await owner.die("before", doing("put", "history"));

  expect(await balanceNow(other, "wang")).toBe(7);

  expect(await balance(await other.snapshot({ at: commitTs }), "wang")).toBe(1);
});

scene("a get of an unlocked cell never misses an acknowledged commit that was recovered since", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor({ commit: "async" });
  const death = owner.die("before", unlocking("wang"));
  await owner.db.transaction((tx) => write(tx, after));
  await death;
  const snapshot = await other.snapshot();

  expect(await balances(other)).toEqual(after);

  expect(await codeOf(balance(snapshot, "wang"))).toBe("CONFLICT");
});

scene("an async commit whose owner died with a lock missing is rolled back", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  void (await writing(owner.db, after, { commit: "async" })).commit();
  await owner.die("before", locking("li"));
  expect(await stage.lockedRows()).toEqual(["wang"]);
  await stage.sleep(lockTtlMs + 10);

  expect(await balances(other)).toEqual(before);
});
