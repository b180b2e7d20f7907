import { memoryStore, observer, open, RetryLater, type Store, table } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import { cellAt } from "../../src/encoding/cell.js";
import { Kills } from "../../src/ui/bank/kills.js";
import type { Listing } from "../../src/ui/wire.js";
import { visible } from "../../ui/names.js";
import { testDashboard } from "./dashboard.js";

const t = table<Record<string, unknown>>("t");
const rows = (count: number) => Array.from({ length: count }, (_, at) => String(1000 + at));

async function inspecting(store: Store = memoryStore()) {
  const db = await open(store, { retentionMs: Infinity, commit: "two-phase", lockTtlMs: 600_000 });
  const { get } = await testDashboard({ db });
  const all = async (path: string) => {
    const items: Record<string, unknown>[] = [];
    for (let next: object | undefined = {}; next; ) {
      const page: Listing<never> = await get(`${path}&${new URLSearchParams({ ...next })}`);
      items.push(...page.items);
      next = page.next;
    }
    return items;
  };
  return { db, get, all, [Symbol.asyncDispose]: () => db.close() };
}

test("cells, versions, locks and failures all go past 100 entries", async () => {
  await using it = await inspecting();
  const { db, all } = it;
  await db.transaction((tx) => rows(120).map((row) => tx.set(t, row, "c", 0)));
  for (let version = 0; version < 120; version++) await db.transaction((tx) => tx.set(t, "1000", "v", version));
  await db.startWorker([observer("failing", t, "c", () => Promise.reject(new Error("No")))], { maxAttempts: 1 });
  await expect(db.settled()).rejects.toMatchObject({ code: "OBSERVER_FAILED" });
  await using holder = await db.begin();
  for (const row of rows(120)) holder.set(t, row, "held", 1);
  await holder.flush();

  expect(await all("cells?table=t")).toHaveLength(241);
  expect((await all("cell?table=t&row=1000&column=v")).map(({ value }) => 119 - Number(value))).toEqual([
    ...rows(120).keys(),
  ]);
  expect((await all("locks?")).filter(({ table }) => table === "t").map(({ row }) => row)).toEqual(rows(120));
  expect((await all("failures?")).map(({ row }) => row).sort()).toEqual(rows(120));
});

test("deleted cells are passed over unless asked for, and a row is shown without those that start alike", async () => {
  await using it = await inspecting();
  await it.db.transaction((tx) => [...rows(300), "z", "zz"].map((row) => tx.set(t, row, "c", 0)));
  await it.db.transaction((tx) => rows(300).map((row) => tx.delete(t, row, "c")));
  expect((await it.get("cells?table=t")).items).toMatchObject([{ row: "z" }, { row: "zz" }]);
  expect(await it.all("cells?table=t&deleted=1")).toHaveLength(302);
  expect(await it.all("cells?table=t&only=z")).toMatchObject([{ row: "z" }]);
});

test("a damaged cell is marked, and hides nothing else", async () => {
  const store = memoryStore();
  await using it = await inspecting(store);
  await it.db.transaction((tx) => tx.set(t, "b", "c", 1));
  await store.run("percolator", [{ kind: "put", ...cellAt("t", "a", "c").key, value: new Uint8Array(9) }]);
  expect(await it.get("tables")).toEqual(["t"]);
  const cells = await it.all("cells?table=t");
  expect(cells.map(({ row, value, state }) => [row, value, state])).toEqual([
    ["a", "", "damaged"],
    ["b", "1", undefined],
  ]);
  expect((await it.get("cell?table=t&row=a&column=c")).damage).toContain("checksum");
  expect(await it.all("locks?")).toEqual([]);
});

test.each([
  { kill: 1, lockTtlMs: 600_000, state: "committed", values: ["'new'", "'old'"] },
  { kill: 2, lockTtlMs: 600_000, state: "alive", values: ["'old'"] },
  { kill: 2, lockTtlMs: 1, state: "expired", values: ["'old'"] },
])("a cell whose lock is $state shows what is committed", async ({ kill, lockTtlMs, state, values }) => {
  const store = memoryStore();
  await using it = await inspecting(store);
  await it.db.transaction((tx) => tx.set(t, "b", "c", "old"));
  const kills = new Kills();
  for (let order = 0; order < kill; order++) kills.order();
  for (let order = 1; order <= kill; order++) {
    const link = faultyStore(kills.watch(store, () => link.crash()));
    await using doomed = await open(link, { commit: "two-phase", lockTtlMs: order === kill ? lockTtlMs : 600_000 });
    const column = order === kill ? "c" : "other";
    await expect(doomed.transaction((tx) => ["a", "b"].map((row) => tx.set(t, row, column, "new")))).rejects.toThrow();
  }
  await expect.poll(async () => (await it.all("cells?table=t&only=b"))[0]).toMatchObject({ state, value: values[0] });
  expect(await it.get("cell?table=t&row=b&column=c")).toMatchObject({
    lock: { state },
    items: values.map((value) => ({ value })),
  });
});

test("an index is listed in its order, past deleted entries, and its locks are marked as the library's", async () => {
  await using it = await inspecting();
  const { db, get, all } = it;
  await db.ensureIndexes(table("t", { indexes: { byRank: ["rank"] } }));
  await db.transaction((tx) => rows(120).map((row) => tx.set(t, row, "rank", -Number(row))));
  await db.transaction((tx) =>
    rows(120)
      .slice(60)
      .map((row) => tx.delete(t, row, "rank")),
  );
  expect(await get("table?table=t")).toEqual({
    items: [{ table: "t", name: "byRank", columns: ["rank"], unique: false, state: "ready" }],
  });
  const entries = await all("entries?table=t&index=byRank");
  const live = entries.filter(({ row }) => row !== undefined).map(({ key, row }) => [key, row]);
  expect(live).toEqual(
    rows(60)
      .reverse()
      .map((row) => [`-${row}`, row]),
  );
  await expect(get("entries?table=t&index=other")).rejects.toThrow("There is no built index");

  await using holder = await db.begin();
  holder.set(t, "new", "rank", 1);
  await holder.flush();
  const locks = (await all("locks?")).map(({ table, isInternal }) => `${table}: ${isInternal}`);
  expect(new Set(locks)).toEqual(new Set(["t: false", "index byRank of t: true"]));
});

test("a deadline, a placed table, and an observer's version and pause are shown", async () => {
  await using db = await open(memoryStore(), { place: { t: memoryStore() }, lockTtlMs: 600 });
  const { get } = await testDashboard({ db });
  await db.transaction((tx) => tx.set(t, "a", "c", 1, { ttlMs: 600_000 }));
  expect((await get("cells?table=t")).items[0].deadlineMs).toBeGreaterThan(Date.now());
  expect([(await get("table?table=t")).store.isHome, (await get("table?table=u")).store.isHome]).toEqual([false, true]);
  const limited = observer("limited", t, "c", () => Promise.reject(new RetryLater(600_000)), { version: 3 });
  await db.startWorker([limited, observer("calm", t, "c", () => {})]);
  const byName = async () =>
    Object.fromEntries((await get("observers")).items.map((each: { name: string }) => [each.name, each]));
  await expect.poll(byName, { timeout: 30_000 }).toMatchObject({
    limited: { version: 3, workers: 1, pausedWorkers: 1 },
    calm: { version: 1, workers: 1, pausedWorkers: 0 },
  });
});

test("names that look alike are told apart, and ordinary ones are left alone", () => {
  const alike = [
    "ape",
    "\u0430pe",
    "\u0430\u0440\u0435",
    "ape ",
    "ap\u200be",
    "\uff41pe",
    '"ape"',
    "a b",
    "a\u00a0b",
    "a  b",
    "e\u0301",
    "a-b",
    "a\u2010b",
    "",
    "\n",
    "\\n",
  ];
  const shown = alike.map(visible);
  expect(new Set(shown).size).toBe(alike.length);
  for (const text of shown) expect(text).toMatch(/^[!-~]([ -~]*[!-~])?$/);
  for (const name of ["row 12", "\u00e9", "王", "привет", "مرحبا"]) expect(visible(name)).toBe(name);
});
