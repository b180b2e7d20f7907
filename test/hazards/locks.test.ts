import { observer } from "percolator-kv";
import { expect } from "vitest";
import { accounts, balances, codeOf, collect, setBalances } from "../suite/site.js";
import { after, balance, balanceNow, bank, lockBalance, write, writing } from "./bank.js";
import { doing, locking, nth, unlocking } from "./calls.js";
import { lockTtlMs, scene } from "./stage.js";

scene(
  "a failed first lock dooms the transaction, which picks no second primary (pingcap/tidb#42937)",
  async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor({ timeoutMs: 1000 });
    const tx = await owner.db.begin();
    const lock = owner.wire.intercept(locking("wang"));
    expect(await codeOf(lockBalance(tx, "wang"))).toBe("STORE_UNAVAILABLE");
    await stage.rest();
    await lock.land();
    expect(await stage.lockedRows()).toEqual(["wang"]);

    expect(await codeOf(lockBalance(tx, "li"))).toBe("STORE_UNAVAILABLE");
    expect(() => write(tx, after)).toThrow(expect.objectContaining({ code: "STORE_UNAVAILABLE" }));
    expect(await codeOf(tx.commit())).toBe("STORE_UNAVAILABLE");

    expect(owner.wire.batches.flat().filter(locking("li"))).toEqual([]);
    await setBalances(other, { wang: 1 });
    expect(await balances(other)).toEqual({ wang: 1, li: 50 });
  },
);

scene("an undecided status is asked for again (pingcap/tidb#21689)", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await owner.db.begin();
  for (const row of ["wang", "li"]) await lockBalance(tx, row);
  const waiting = other.transaction((tx) => lockBalance(tx, "li"));
  await stage.sleep(200);

  write(tx, after);
  void tx.commit();
  await owner.die("after", unlocking("wang"));

  expect(await stage.msTaken(() => waiting)).toBeLessThan(lockTtlMs / 10);
  expect(await waiting).toBe(80);
  expect(other.stats()).toMatchObject({ rolledForward: 1, rolledBack: 0 });
});

scene("leave to pass a lock does not outlive a refresh (tikv/client-go#233)", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await writing(owner.db, after);
  await tx.flush();

  const seen: unknown[] = [];
  await other.transaction(async (reader) => {
    seen.push(await balance(reader, "li"));
    if (seen.length === 1) {
      void tx.commit();
      // The first try misses, since the reader has pushed the lock.
      await owner.die("after", nth(2, unlocking("wang")));
    }
    seen.push(await lockBalance(reader, "wang"));
  });

  expect(seen).toEqual([50, 80, 70]);
  expect(other.stats()).toMatchObject({ passedLocks: 1, retries: 1 });
});

scene("commit records of an unchanged primary hide its last put from nobody (tikv/tikv#7989)", async (stage) => {
  const other = await bank(stage);
  const late = await stage.actor();
  const tx = await late.db.begin();
  await setBalances(other, { wang: 7 });
  for (let count = 0; count < 100; count++) {
    await other.transaction(async (tx) => write(tx, { li: await lockBalance(tx, "wang") }));
  }

  expect(await balance(tx, "wang")).toBe(100);
  write(tx, { wang: 0 });
  expect(await codeOf(tx.commit())).toBe("CONFLICT");

  const sent = await late.sends(async () => expect(await balanceNow(late.db, "wang")).toBe(7));
  expect(sent.filter(doing("scanRow", "history"))).toEqual([]);
  expect((await stage.head("wang"))?.writes.length).toBeLessThan(10);

  const seen = {};
  await other.startWorker([observer("watch", accounts, "balance", (_tx, { row, value }) => (seen[row] = value))]);
  await other.settled();
  expect(seen).toEqual({ wang: 7, li: 7 });

  await other.gc({ keepMs: 0 });
  expect(await stage.records("history")).toEqual([]);
  expect(await balanceNow(other, "wang")).toBe(7);
});

scene("a lock that lands after its transaction was cancelled is released", async (stage) => {
  await bank(stage);
  const owner = await stage.actor();
  const cancel = new AbortController();
  const tx = await writing(owner.db, after, { signal: cancel.signal });
  const prewrite = owner.wire.intercept(locking("li"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;
  cancel.abort();
  await stage.sleep(lockTtlMs / 10);

  await prewrite.release();
  await stage.sleep(lockTtlMs / 10);

  expect([await commit, await stage.lockedRows()]).toEqual(["ABORTED", []]);
});

scene("a rollback after a commit that failed does not throw", async (stage) => {
  const [other, owner] = [await bank(stage), await stage.actor({ timeoutMs: 1000 })];
  const tx = await writing(owner.db, after);
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const committing = codeOf(tx.commit());
  await commitPoint.land();
  owner.wire.connected = false;
  await commitPoint.fail();
  expect(await committing).toBe("COMMIT_UNKNOWN");

  expect(await codeOf(tx.rollback())).toBe("ok");
  expect(await balances(other)).toEqual(after);
});

scene("a live transaction keeps its locks for many TTLs", async (stage) => {
  const db = await bank(stage);
  const tx = await writing(await stage.client(), after);
  await tx.flush();
  await stage.sleep(4 * lockTtlMs);
  await balances(db);

  await tx.commit();

  expect(await balances(db)).toEqual(after);
});

scene("a read that is made while the snapshot moves sees the new one", async (outer) => {
  for (let delayMs = 0; delayMs < 8; delayMs += 0.5) {
    const stage = outer.another();
    const db = await bank(stage);
    const tx = await (await stage.client()).begin();
    await balance(tx, "zhao");
    await setBalances(db, after);
    await stage.rest();

    const seen = Promise.all([lockBalance(tx, "wang"), stage.sleep(delayMs).then(() => balance(tx, "li"))]);

    expect([[70, 80], "CONFLICT"]).toContainEqual(await seen.catch(({ code }) => code));
  }
});

scene("nobody completes a commit in two phases whose owner died before checking its reads", async (stage) => {
  const [db, owner] = [await bank(stage), await stage.actor()];
  const tx = await writing(owner.db, after);
  await balance(tx, "zhao");
  await setBalances(db, { zhao: 1 });

  void tx.commit();
  await owner.die("after", locking("li"));
  await stage.sleep(2 * lockTtlMs);

  expect(await balances(db)).toEqual({ wang: 100, li: 50, zhao: 1 });
});

scene("a scan that is under way while a locking read moves the snapshot shows the new one", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const tx = await owner.db.begin();
  await setBalances(other, after);
  await stage.rest();
  const page = owner.wire.intercept(doing("scan", "heads"));
  const scanning = collect(tx.scan(accounts));
  await page.arrived;

  const locked = lockBalance(tx, "wang");
  await stage.rest();
  await page.fail();

  expect(await locked).toBe(after.wang);
  expect((await scanning).map(({ value }) => value)).toEqual([after.li, after.wang]);
});
