import type { Transaction } from "percolator-kv";
import { expect } from "vitest";
import { balances, codeOf, setBalances } from "../suite/site.js";
import { after, balance, balanceNow, bank, before, lockBalance, write, writing } from "./bank.js";
import { fencing, locking, unlocking } from "./calls.js";
import { lockTtlMs, scene } from "./stage.js";

for (const primary of ["wang", "absent"]) {
  scene(`a prewrite that lands after its rollback is refused (primary ${primary}; tikv/tikv#1649)`, async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor();
    const prewrite = owner.wire.intercept(locking(primary));
    const commit = codeOf((await writing(owner.db, { [primary]: 70, li: 80 })).commit());
    await stage.sleep(lockTtlMs + 10);
    expect(await stage.lockedRows()).toEqual(["li"]);
    expect(await balanceNow(other, "li")).toBe(50);

    await prewrite.land();
    await prewrite.fail();

    expect(await commit).toBe("CONFLICT");
    expect(owner.db.stats().fenced).toBe(1);
    expect(await balances(other)).toEqual(before);
    expect(await stage.lockedRows()).toEqual([]);
  });
}

scene("a fence survives every rewrite of its head, and never falls (tikv/tikv#7364)", async (stage) => {
  const other = await bank(stage);
  const [elder, owner] = [await stage.actor(), await stage.actor()];
  const earlier = await elder.db.begin();
  const tx = await writing(owner.db, after);
  const prewrite = owner.wire.intercept(locking("wang"));
  const commit = codeOf(tx.commit());
  await prewrite.arrived;
  await lockBalance(earlier, "wang");
  elder.process.kill();
  await stage.sleep(lockTtlMs + 10);
  await balanceNow(other, "li");
  expect(await stage.head("wang")).toMatchObject({ fence: tx.startTs, lock: expect.anything() });

  // The first of these also rolls back the elder, whose startTs is below the fence.
  await other.transaction((tx) => lockBalance(tx, "wang"));
  const flushed = await writing(other, { wang: 0 });
  await flushed.flush();
  await flushed.rollback();
  for (let value = 0; value < 10; value++) {
    await other.transaction(async (tx) => write(tx, { zhao: await lockBalance(tx, "wang") }));
  }
  await other.gc({ keepMs: 0 });
  expect(await stage.head("wang")).toMatchObject({ fence: tx.startTs, lock: undefined });
  await prewrite.fail();

  expect(await commit).toBe("CONFLICT");
  expect(await balances(other)).toEqual({ ...before, zhao: 100 });
});

scene(
  "the loser of a conflict runs again with a new snapshot and an empty buffer (pingcap/tidb#10075)",
  async (stage) => {
    const winner = await bank(stage);
    const loser = await stage.client();
    const pay = async (tx: Transaction, payee: string) => {
      const had = (await balance(tx, "wang")) as number;
      write(tx, { wang: had - 30, [payee]: 30 });
      return had;
    };
    const manual = await loser.begin();
    await pay(manual, "manual");

    const seen: number[] = [];
    await loser.transaction(async (tx) => {
      seen.push(await pay(tx, `run ${seen.length + 1}`));
      if (seen.length === 1) await winner.transaction((tx) => pay(tx, "winner"));
    });

    expect(seen).toEqual([100, 70]);
    expect(await codeOf(manual.commit())).toBe("CONFLICT");
    expect(await balances(winner)).toEqual({ wang: 40, li: 50, winner: 30, "run 2": 30 });
  },
);

for (const row of ["wang", "li"] as const) {
  scene(
    `a reader of ${row} whose fence loses to the commit sees the commit (scalar-labs/scalardb#3621)`,
    async (stage) => {
      await bank(stage);
      const [owner, reader] = [await stage.actor(), await stage.actor()];
      const commitPoint = owner.wire.intercept(unlocking("wang"));
      const commit = codeOf((await writing(owner.db, after)).commit());
      await stage.sleep(lockTtlMs + 10);
      const fence = reader.wire.intercept(fencing("wang"));
      const read = balanceNow(reader.db, row);
      await fence.arrived;

      await commitPoint.land();
      await fence.release();

      expect(await read).toBe(after[row]);
      await commitPoint.release();
      expect(await commit).toBe("ok");
    },
  );
}

scene(
  "a secondary whose primary was never written is cleared by a blind writer (tikv/client-rust#543)",
  async (stage) => {
    const other = await bank(stage);
    const owner = await stage.actor();
    const tx = await writing(owner.db, { absent: 1, li: 80 });
    void tx.commit();
    await owner.die("before", locking("absent"));

    expect(await stage.msTaken(async () => expect(await balances(other)).toEqual(before))).toBeLessThan(50);
    expect(await stage.lockedRows()).toEqual(["li"]);
    expect(await stage.msTaken(() => setBalances(other, { li: 1 }))).toBeLessThan(lockTtlMs + 200);

    expect(await stage.head("absent")).toMatchObject({ fence: tx.startTs, writes: [] });
    expect(await balances(other)).toEqual({ wang: 100, li: 1 });
  },
);

scene("a transaction that is cancelled just after its commit point stays whole", async (stage) => {
  const other = await bank(stage);
  const owner = await stage.actor();
  const cancel = new AbortController();
  const tx = await writing(owner.db, after, { signal: cancel.signal });
  const commitPoint = owner.wire.intercept(unlocking("wang"));
  const commit = codeOf(tx.commit());
  await commitPoint.land();
  cancel.abort();
  await stage.rest();
  await commitPoint.release();

  expect([await commit, await balances(other)]).toEqual(["ok", after]);
});

scene("a transaction that conflicts in every run gives up at its timeout", async (stage) => {
  const other = await bank(stage);
  const db = await stage.client();
  let runs = 0;
  const losing = async (tx: Transaction) => {
    await balance(tx, `row ${++runs}`);
    if (runs < 20) await setBalances(other, { [`row ${runs}`]: 1 });
    await stage.sleep(300);
    write(tx, { [`row ${runs}`]: 2 });
  };

  expect(await codeOf(db.transaction(losing, { timeoutMs: 1000 }))).toBe("TIMEOUT");
  expect(runs).toBeLessThan(5);
});
