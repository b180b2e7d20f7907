import type { Database, TransactionOptions } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, balances, balancesIn, codeOf, type NewSite, setBalances } from "./site.js";

export function transfer(db: Database, from: string, to: string, options?: TransactionOptions, locking = false) {
  return db.transaction(async (tx) => {
    for (const [row, change] of [
      [from, -1],
      [to, 1],
    ] as const) {
      const balance = await (locking ? tx.getForUpdate(accounts, row, "balance") : tx.get(accounts, row, "balance"));
      tx.set(accounts, row, "balance", (balance ?? 0) + change);
    }
  }, options);
}

export function testModes(newSite: NewSite) {
  test("racing transfers in every mode each count once, and every snapshot adds up", async () => {
    const site = newSite();
    const [one, other] = [await site.client(), await site.client()];
    await setBalances(one, { wang: 100, li: 100 });
    const modes: [TransactionOptions, boolean][] = [
      [{}, false],
      [{ commit: "async" }, false],
      [{ isolation: "serializable" }, false],
      [{}, true],
    ];
    const racers = modes.map(async ([options, locking]) => {
      await Promise.all([
        transfer(one, "wang", "li", options, locking),
        transfer(other, "li", "wang", options, locking),
      ]);
      const { wang = 0, li = 0 } = await balances(other);
      expect(wang + li).toBe(200);
      await transfer(other, "wang", "li", options, locking);
    });
    await Promise.all(racers);
    expect(await balances(one)).toEqual({ wang: 96, li: 104 });
  });

  test("an async commit is visible once acknowledged, even if its client dies then", async () => {
    const site = newSite();
    const { db, store } = await site.faultyClient();
    const tx = await db.begin({ commit: "async" });
    for (const row of ["wang", "li"]) tx.set(accounts, row, "balance", 1);
    const { commitTs } = await tx.commit();
    store.crash();
    expect(commitTs).toBeUndefined();
    const survivor = await site.client();
    expect(await balances(survivor)).toEqual({ wang: 1, li: 1 });
    expect(survivor.stats().recovered, "the client died before it could finish").toBe(1);
  });

  test("getForUpdate reads the newest value, and keeps out writers but not readers", async () => {
    const site = newSite();
    const [one, other] = [await site.client(), await site.client()];
    const tx = await one.begin();
    await setBalances(other, { wang: 5 });
    expect(await tx.getForUpdate(accounts, "wang", "balance")).toBe(5);
    expect(await tx.getForUpdate(accounts, "absent", "balance")).toBeUndefined();
    expect(await balances(other)).toEqual({ wang: 5 });

    const rival = await other.begin({ timeoutMs: 100 });
    rival.set(accounts, "absent", "balance", 1);
    expect(await codeOf(rival.commit())).toBe("TIMEOUT");
    tx.set(accounts, "wang", "balance", 6);
    await tx.commit();
    expect(await balances(other)).toEqual({ wang: 6 });
  });

  test("flushed writes are the transaction's alone until it commits", async () => {
    const site = newSite();
    const [one, other] = [await site.client(), await site.client()];
    await setBalances(one, { old: 1 });
    const tx = await one.begin();
    for (const round of [1, 2]) {
      for (const row of ["again", `round ${round}`]) tx.set(accounts, row, "balance", round);
      tx.delete(accounts, "old", "balance");
      await tx.flush();
    }
    const written = { again: 2, "round 1": 1, "round 2": 2 };
    expect([await balancesIn(tx), await balances(other)]).toEqual([written, { old: 1 }]);
    await tx.commit();
    expect(await balances(other)).toEqual(written);
  });

  test("a savepoint that throws undoes its own writes alone", async () => {
    const db = await newSite().client();
    await db.transaction(async (tx) => {
      tx.set(accounts, "before", "balance", 1);
      await tx.savepoint(async () => {
        tx.set(accounts, "outer", "balance", 2);
        const inner = tx.savepoint(async () => {
          tx.delete(accounts, "before", "balance");
          for (const row of ["outer", "inner"]) tx.set(accounts, row, "balance", 3);
          throw new Error("undo");
        });
        await expect(inner).rejects.toThrow("undo");
      });
    });
    expect(await balances(db)).toEqual({ before: 1, outer: 2 });
  });
}
