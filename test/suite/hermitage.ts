import type { ManualTransaction as Tx } from "percolator-kv";
import { expect, test } from "vitest";
import { accounts, balances, balancesIn, codeOf, collect, type NewSite, setBalances } from "./site.js";

interface Scene {
  /** Both have begun, on different clients, with x at 10 and y at 20. */
  t1: Tx;
  t2: Tx;
  begin(): Promise<Tx>;
  final(): Promise<Record<string, number>>;
  /** How the second commit of a write skew ends. */
  skew: "ok" | "CONFLICT";
}

const get = (tx: Tx, row: string) => tx.get(accounts, row, "balance");
const set = (tx: Tx, row: string, balance: number) => tx.set(accounts, row, "balance", balance);
const commit = (tx: Tx) => codeOf(tx.commit());

/** Puts the write in the store, where a faulty reader could see it. */
async function expose(tx: Tx, row: string, balance: number) {
  set(tx, row, balance);
  await tx.flush();
}

/** The anomalies that Kleppmann's Hermitage catalogues, by Adya's names. */
const anomalies: Record<string, (scene: Scene) => Promise<void>> = {
  async "G0: writes do not interleave"({ t1, t2, final }) {
    for (const row of ["x", "y"]) set(t1, row, 1);
    for (const row of ["y", "x"]) set(t2, row, 2);
    const outcomes = await Promise.all([commit(t1), commit(t2)]);
    expect(outcomes.toSorted()).toEqual(["CONFLICT", "ok"]);
    const winner = outcomes.indexOf("ok") + 1;
    expect(await final()).toEqual({ x: winner, y: winner });
  },

  async "G1a: an aborted write is not read"({ t1, begin, final }) {
    await expose(t1, "x", 99);
    expect(await get(await begin(), "x")).toBe(10);
    await t1.rollback();
    expect(await final()).toEqual({ x: 10, y: 20 });
  },

  async "G1b: an intermediate write is not read"({ t1, begin, final }) {
    await expose(t1, "x", 99);
    const reader = await begin();
    expect(await get(reader, "x")).toBe(10);
    set(t1, "x", 11);
    await t1.commit();
    expect([await balancesIn(reader), await final()]).toEqual([
      { x: 10, y: 20 },
      { x: 11, y: 20 },
    ]);
  },

  async "G1c: two transactions do not read each other"({ t1, t2, skew }) {
    await expose(t1, "x", 11);
    await expose(t2, "y", 22);
    expect([await get(t1, "y"), await get(t2, "x")]).toEqual([20, 10]);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", skew]);
  },

  async "OTV: a transaction once seen does not vanish"({ t1, begin }) {
    for (const row of ["x", "y"]) set(t1, row, 1);
    await t1.commit();
    const [reader, later] = [await begin(), await begin()];
    expect(await get(reader, "x")).toBe(1);
    for (const row of ["x", "y"]) set(later, row, 2);
    await later.commit();
    expect(await get(reader, "y")).toBe(1);
  },

  async "PMP: a repeated scan meets no phantom"({ t1, t2 }) {
    const first = await balancesIn(t1);
    expect(first).toEqual({ x: 10, y: 20 });
    set(t2, "z", 30);
    t2.delete(accounts, "x", "balance");
    await t2.commit();
    expect(await balancesIn(t1)).toEqual(first);
    expect(await commit(t1)).toBe("ok");
  },

  async "PMP: a delete by predicate does not remove a changed cell"({ t1, t2, final }) {
    set(t1, "y", 30);
    await t1.commit();
    for await (const { row, value } of t2.scan(accounts)) if (value === 20) await t2.deleteRow(accounts, row);
    expect(await commit(t2)).toBe("CONFLICT");
    expect(await final()).toEqual({ x: 10, y: 30 });
  },

  async "P4: no update is lost"({ t1, t2, final }) {
    set(t1, "x", ((await get(t1, "x")) ?? 0) + 1);
    set(t2, "x", ((await get(t2, "x")) ?? 0) + 2);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", "CONFLICT"]);
    expect(await final()).toEqual({ x: 11, y: 20 });
  },

  async "G-single: reads are not skewed"({ t1, t2 }) {
    expect(await get(t1, "x")).toBe(10);
    set(t2, "x", 15);
    set(t2, "y", 15);
    await t2.commit();
    expect([await get(t1, "y"), await balancesIn(t1)]).toEqual([20, { x: 10, y: 20 }]);
  },

  async "G2-item: write skew"({ t1, t2, skew, final }) {
    set(t1, "x", (await get(t1, "y")) ?? 0);
    set(t2, "y", (await get(t2, "x")) ?? 0);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", skew]);
    expect(await final()).toEqual({ x: 20, y: skew === "ok" ? 10 : 20 });
  },

  async "G2-item: write skew through absent cells"({ t1, t2, skew }) {
    expect([await get(t1, "a"), await get(t2, "b")]).toEqual([undefined, undefined]);
    set(t1, "b", 1);
    set(t2, "a", 1);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", skew]);
  },

  async "G2: write skew through scans"({ t1, t2, skew }) {
    for (const tx of [t1, t2]) expect(await collect(tx.scan(accounts, { prefix: "new" }))).toEqual([]);
    set(t1, "new 1", 1);
    set(t2, "new 2", 1);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", skew]);
  },

  async "G2: write skew through a row's columns"({ t1, t2, skew }) {
    for (const tx of [t1, t2]) expect(await tx.getRow(accounts, "x")).toEqual({ balance: 10 });
    t1.set(accounts, "x", "first", 1);
    t2.set(accounts, "x", "second", 1);
    expect([await commit(t1), await commit(t2)]).toEqual(["ok", skew]);
  },

  async "G2: write skew that only a reader shows"({ t1, t2, begin, skew }) {
    await balancesIn(t1);
    set(t2, "y", 25);
    await t2.commit();
    expect(await balancesIn(await begin())).toEqual({ x: 10, y: 25 });
    set(t1, "x", 0);
    expect(await commit(t1)).toBe(skew);
  },
};

export function testHermitage(newSite: NewSite, isolation: "snapshot" | "serializable") {
  const skew = isolation === "snapshot" ? "ok" : "CONFLICT";
  for (const [name, play] of Object.entries(anomalies)) {
    test(name.startsWith("G2") ? `${name} is ${skew === "ok" ? "allowed" : "refused"}` : name, async () => {
      const site = newSite();
      const [one, other] = await Promise.all([site.client({ isolation }), site.client({ isolation })]);
      await setBalances(one, { x: 10, y: 20 });
      const [t1, t2] = [await one.begin(), await other.begin()];
      await play({ t1, t2, skew, begin: () => other.begin(), final: () => balances(other) });
    });
  }
}
