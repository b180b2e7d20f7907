import type { PercolatorError } from "percolator-kv";
import { expect, test } from "vitest";
import { systemRuntime } from "../../src/base/runtime.js";
import { transfer } from "./modes.js";
import { accounts, balances, codeOf, type NewSite, setBalances } from "./site.js";

/** Its clock is an hour behind, so nobody waits for its locks; and no heartbeat changes the count of its calls. */
const expiredAtOnce = {
  lockTtlMs: 600_000,
  retentionMs: Infinity,
  runtime: { ...systemRuntime, wallMs: () => Date.now() - 3_600_000 },
};

export function testCrashes(newSite: NewSite) {
  test.each(["two-phase", "async"] as const)(
    "a crash at each store call of a commit (%s) leaves all or nothing, as reported",
    async (commit) => {
      const site = newSite();
      const survivor = await site.client();
      const seen = new Set<string>();
      const struckCommits = new Set<string>();

      /** Resolves to whether the commit made that many calls. */
      async function crashAt(call: number, moment: "before" | "midway" | "after") {
        const rows = ["from", "to"].map((end) => `${end} ${call} ${moment}`);
        const { db, store } = await site.faultyClient(expiredAtOnce);
        const tx = await db.begin({ commit });
        for (const row of rows) tx.set(accounts, row, "balance", 1);
        store.crashAt(call, moment);
        const error: PercolatorError | undefined = await tx.commit().then(
          () => undefined,
          (error) => error,
        );
        if (error) {
          expect(store.crashed, `${moment} call ${call} failed with no crash: ${error}`).toBe(true);
          struckCommits.add(moment);
        }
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

      for (let call = 1, crashed = [true]; crashed.includes(true); call++) {
        crashed = await Promise.all([crashAt(call, "before"), crashAt(call, "midway"), crashAt(call, "after")]);
      }
      expect([...struckCommits].sort()).toEqual(["after", "before", "midway"]);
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
