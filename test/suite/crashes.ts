import type { PercolatorError } from "percolator-kv";
import { expect, test } from "vitest";
import { transfer } from "./modes.js";
import { accounts, balances, codeOf, type NewSite, setBalances } from "./site.js";

export function testCrashes(newSite: NewSite) {
  test.each(["two-phase", "async"] as const)(
    "a crash at each store call of a commit (%s) leaves all or nothing, as reported",
    async (commit) => {
      const site = newSite();
      const survivor = await site.client();
      const seen = new Set<string>();

      /** Resolves to whether the commit made that many calls. */
      async function crashAt(call: number, moment: "before" | "midway" | "after") {
        const rows = ["from", "to"].map((end) => `${end} ${call} ${moment}`);
        const { db, store } = await site.faultyClient({ lockTtlMs: 200 });
        const tx = await db.begin({ commit });
        for (const row of rows) tx.set(accounts, row, "balance", 1);
        store.crashAt(call, moment);
        const error: PercolatorError | undefined = await tx.commit().then(
          () => undefined,
          (error) => error,
        );
        await db.close();
        const unknown = error?.code === "COMMIT_UNKNOWN";
        const outcome = unknown ? await survivor.outcome(error.transaction as string) : error ? "aborted" : "committed";
        seen.add(unknown ? `unknown, ${outcome}` : outcome);
        const found = await survivor.transaction((tx) =>
          Promise.all(rows.map((row) => tx.get(accounts, row, "balance"))),
        );
        expect(found, `${moment} call ${call}`).toEqual(outcome === "committed" ? [1, 1] : [undefined, undefined]);
        await setBalances(survivor, Object.fromEntries(rows.map((row) => [row, 2])));
        return store.crashed;
      }

      const calls = [1, 2, 3, 4, 5, 6, 7, 8];
      const crashed = await Promise.all(
        calls.flatMap((call) => [crashAt(call, "before"), crashAt(call, "midway"), crashAt(call, "after")]),
      );
      expect(crashed.at(-1), "the last crash comes too late, so every call was tried").toBe(false);
      expect([...seen]).toEqual(expect.arrayContaining(["committed", "unknown, committed", "unknown, aborted"]));
    },
  );

  test("a client paused past its locks' life loses them, and cannot commit", async () => {
    const site = newSite();
    const { db, store } = await site.faultyClient({ lockTtlMs: 100 });
    const other = await site.client();
    const tx = await db.begin();
    for (const row of ["wang", "li"]) tx.set(accounts, row, "balance", 99);
    await tx.flush();
    store.pause();
    await transfer(other, "wang", "zhao").finally(store.resume);
    expect(await codeOf(tx.commit())).toBe("CONFLICT");
    expect(await balances(other)).toEqual({ wang: -1, zhao: 1 });
  });
}
