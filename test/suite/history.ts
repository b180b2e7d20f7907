import { expect, test } from "vitest";
import type { Page } from "../../src/store/contract.js";
import { everything } from "../../src/testing/conformance/probe.js";
import { accounts, balances, balancesIn, codeOf, type NewSite, type Site, setBalances, things } from "./site.js";

async function recordsNaming(site: Site, text: string) {
  const [page] = (await site.store.run(site.namespace, [everything])) as [Page];
  expect(page.more).toBe(false);
  return page.records.filter(({ row, column }) => `${row} ${column}`.includes(text)).length;
}

export function testHistory(newSite: NewSite) {
  test("a snapshot at a commit's timestamp sees that commit and no later one", async () => {
    const db = await newSite().client({ tuning: { headWrites: 2 } });
    const versions = [1, 2, undefined, 4, 5, 6];
    const stamps = [];
    for (const balance of versions) {
      const tx = await db.begin();
      if (balance) tx.set(accounts, "wang", "balance", balance);
      else tx.delete(accounts, "wang", "balance");
      stamps.push((await tx.commit()).commitTs as number);
    }
    const seen = await Promise.all(
      [(stamps[0] as number) - 1, ...stamps].map(async (at) => {
        const snapshot = await db.snapshot({ at });
        return [await snapshot.get(accounts, "wang", "balance"), (await balancesIn(snapshot)).wang];
      }),
    );
    expect(seen).toEqual([undefined, ...versions].map((balance) => [balance, balance]));
    expect(await codeOf(db.snapshot({ at: 2 ** 50 }))).toBe("INVALID_ARGUMENT");
  });

  test("collection spares an open snapshot, and what it took is refused, not misread", async () => {
    const db = await newSite().client({ tuning: { headWrites: 2 } });
    await setBalances(db, { wang: 1, li: 1 });
    const snapshot = await db.snapshot();
    for (const wang of [2, 3, 4]) await setBalances(db, { wang });
    await db.gc({ keepMs: 0 });
    expect(await balancesIn(snapshot)).toEqual({ wang: 1, li: 1 });

    await snapshot.close();
    await db.gc({ keepMs: 0 });
    expect(await codeOf(db.snapshot({ at: snapshot.ts }).then(balancesIn))).toBe("SNAPSHOT_TOO_OLD");
    expect(await balances(db)).toEqual({ wang: 4, li: 1 });
  });

  test("collection removes old versions, long values and deleted cells from the store", async () => {
    const site = newSite();
    const writer = await site.client({ tuning: { headWrites: 2 } });
    for (const value of ["long".repeat(2000), 2, 3, 4]) {
      await writer.transaction(async (tx) => {
        for (const row of ["overwritten", "deleted"]) tx.set(things, row, "c", value);
      });
    }
    await writer.transaction((tx) => tx.deleteRow(things, "deleted"));
    await writer.close();
    const counts = async () => [await recordsNaming(site, "overwritten"), await recordsNaming(site, "deleted")];
    expect(Math.min(...(await counts()))).toBeGreaterThan(2);

    const db = await site.client();
    await db.gc({ keepMs: 0 });
    expect(await counts()).toEqual([1, 0]);
    expect(await db.transaction((tx) => tx.get(things, "overwritten", "c"))).toBe(4);
  });
}
