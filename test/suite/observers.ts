import { observer, table } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, type NewSite, setBalances } from "./site.js";

const totals = table<Record<string, number>>("totals");
const timeoutMs = 30_000;

const sum = observer("sum", accounts, "balance", async (tx, { value = 0, previous = 0 }) => {
  tx.set(totals, "all", "sum", ((await tx.get(totals, "all", "sum")) ?? 0) + value - previous);
});

const double = observer("double", totals, "sum", async (tx, { value = 0 }) => {
  tx.set(totals, "all", "double", 2 * value);
});

export function testObservers(newSite: NewSite) {
  test("a chain on two workers takes in old cells, changes and deletes, each once", async () => {
    const site = newSite();
    const [writer, ...hosts] = [await site.client(), await site.client(), await site.client()];
    const settledTotals = async () => {
      await writer.settled({ timeoutMs });
      return writer.transaction((tx) => tx.getRow(totals, "all"));
    };
    await setBalances(writer, { a: 1, b: 2, c: 4 });
    const workers = await Promise.all(hosts.map((host) => host.startWorker([sum, double])));
    expect(await settledTotals()).toEqual({ sum: 7, double: 14 });

    await Promise.all(workers.map((worker) => worker.close()));
    await setBalances(writer, { a: 10, d: 100 });
    await writer.transaction((tx) => tx.deleteRow(accounts, "b"));
    await writer.startWorker([sum, double]);
    expect(await settledTotals()).toEqual({ sum: 114, double: 228 });
  });

  test("a weak notification runs the observer on a cell that did not change", async () => {
    const db = await newSite().client();
    const mark = observer("mark", accounts, "poke", async (tx, { row }) => tx.set(totals, row, "marked", 1));
    await db.startWorker([mark]);
    await db.transaction(async (tx) => tx.notify(accounts, "wang", "poke"));
    await db.settled({ timeoutMs });
    expect(await db.transaction((tx) => tx.get(totals, "wang", "marked"))).toBe(1);
  });
}
