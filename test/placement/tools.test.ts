import { execFileSync } from "node:child_process";
import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { memoryStore, observer, open, type Store } from "percolator-kv";
import { check } from "percolator-kv/admin";
import { faultyStore } from "percolator-kv/testing";
import { describe, expect, onTestFinished, test } from "vitest";
import { outageOf } from "../../src/ui/live/outage.js";
import { percolator, scratch } from "../cli/command.js";
import { bury } from "../hazards/bank.js";
import { everyScene, scene } from "../hazards/stage.js";
import { hasValkey, startValkey } from "../servers/valkey.js";
import { testHermitage } from "../suite/hermitage.js";
import { testObservers } from "../suite/observers.js";
import { accounts, Site, things } from "../suite/site.js";
import { buy, naming, orders, placed } from "./stores.js";

const { path } = scratch();

describe('with "*" on a store with no order, and one table on a third', () => {
  const place = { "*": faultyStore(memoryStore(), { reorder: true }), things: memoryStore() };
  class Several extends Site {
    override client(options = {}, target: Store | string = this.store) {
      return super.client({ place, ...options }, target);
    }
  }
  const newSite = () => new Several(memoryStore());
  testHermitage(newSite, "serializable");
  testObservers(newSite);
});

everyScene('with "*", the home keeps no record of any cell, and collection reaches the others', async (home) => {
  const away = home.another();
  const { db } = await placed(home, { "*": away });
  const worker = await db.startWorker([observer("count", accounts, "balance", async () => {})]);
  await bury(db, "wang");
  await db.settled();
  await worker.close();
  await bury(db, "li");
  await db.transaction((tx) => tx.set(things, "long", "text", "x".repeat(5000)));
  await db.transaction((tx) => tx.delete(things, "long", "text"));

  expect(await home.records("heads", "history", "data", "notifications")).toEqual([]);
  for (const kind of ["history", "data", "notifications"] as const) expect(await away.records(kind)).not.toEqual([]);
  expect(await db.removeObserver("count")).toBe(true);
  await home.sleep(300);
  await db.gc({ keepMs: 0 });
  expect(await away.records("history", "data", "notifications")).toEqual([]);
  expect((await away.heads()).map(({ cell }) => cell.row)).toEqual(["li", "wang"]);
});

scene("check finds damage on a placed store", async (home) => {
  const away = home.another();
  const { db } = await placed(home, { orders: away }, { tuning: { pageRecords: 2 } });
  await db.transaction((tx) => buy(tx, 30));
  await home.rest();
  expect(await check(db)).toMatchObject({ faults: 0 });

  const [{ row, column }] = await away.records("heads");
  await away.store.run("percolator", [{ kind: "put", row, column, value: new Uint8Array(9) }]);

  expect(await check(db)).toMatchObject({ faults: 1, messages: [expect.stringContaining('"orders"')] });
});

test("a placed store's own limit on names holds for its tables alone", async () => {
  const inner = memoryStore();
  const small: Store = {
    ...inner,
    connect: async (options) => ({ ...(await inner.connect(options)), maxKeyBytes: 1000 }),
  };
  await using db = await open("memory:", { place: { orders: small } });
  const row = "r".repeat(950);

  await db.transaction((tx) => tx.set(things, row, "a", 1));
  await expect(db.transaction((tx) => tx.set(orders, row, "a", 1))).rejects.toMatchObject(
    naming("orders", "LIMIT_EXCEEDED"),
  );
});

test.each([
  [null, /place must be an object/],
  ["memory:", /place must be an object/],
  [new Map([["orders", "memory:"]]), /place must be an object/],
  [{ orders: undefined }, /"orders".*a URL, or a Store/],
  [{ "": "memory:" }, /table name/],
  [{ orders: "mysql://user:secret@127.0.0.1" }, /^(?!.*secret).*"orders".*mysql/],
])("place: %o is refused", async (place, message) => {
  await expect(open("memory:", { place })).rejects.toMatchObject({
    code: "INVALID_ARGUMENT",
    message: expect.stringMatching(message),
  });
});

test("the command moves a table by export and restore, as the manual says", async () => {
  const [home, away, backup] = [path(), path(), path()];
  const old = ["--store", home];
  const moved = [...old, "--namespace", "moved", "--place", `orders=${away}`];
  await percolator(["set", "orders", "o1", "amount", "30", ...old]);
  await percolator(["set", "accounts", "wang", "balance", "70", ...old]);

  const refused = await percolator(["set", "orders", "o2", "amount", "1", ...old, "--place", `orders=${away}`]);
  expect(refused).toMatchObject({ code: 2, err: expect.stringMatching(/"orders" holds data.*export/) });
  expect(await percolator(["tables", ...old, "--place", `fresh=${away}`])).toMatchObject({ code: 2 });
  await percolator(["export", "--output", backup, ...old]);
  expect(await percolator(["restore", backup, ...moved])).toMatchObject({ code: 0, err: "" });

  expect((await percolator(["get", "orders", "o1", "amount", ...moved])).out).toContain("30");
  expect((await percolator(["export", ...moved])).out).toBe(readFileSync(backup, "utf8"));
  for (const verb of [["tables"], ["check"], ["locks"], ["gc", "--keep", "0"], ["observers"]])
    expect(await percolator([...verb, ...moved]), verb[0]).toMatchObject({ code: 0, err: "" });
  expect(await percolator(["tables", ...moved.slice(0, 4)])).toMatchObject({
    code: 2,
    err: expect.stringContaining('"orders"'),
  });
});

test("a restore into a database that holds data places nothing there", async () => {
  const [store, backup] = [["--store", path()], path()];
  await percolator(["set", "accounts", "wang", "balance", "70", ...store]);
  await percolator(["export", "--output", backup, ...store]);

  const refused = await percolator(["restore", backup, ...store, "--place", `orders=${path()}`]);

  expect(refused).toMatchObject({ code: 2, err: expect.stringContaining("not empty") });
  expect((await percolator(["export", ...store])).out).toBe(readFileSync(backup, "utf8"));
});

test("a --place that names no table is refused, and its password is not shown", async () => {
  const { code, err } = await percolator(["tables", "--place", "postgres://user:hunter2@127.0.0.1/db?sslmode=require"]);
  expect([code, err.includes("TABLE=TARGET"), err.includes("hunter2")]).toEqual([2, true, false]);
});

test("the README's transaction across two stores runs", () => {
  const root = join(import.meta.dirname, "../..");
  const blocks = readFileSync(join(root, "README.md"), "utf8").matchAll(/```ts\n(.*?)```/gs);
  const [, program] = [...blocks].find(([block]) => block.includes("place:")) ?? [];
  const folder = path();
  mkdirSync(folder);
  writeFileSync(
    join(folder, "two.mts"),
    program.replace('"percolator-kv"', JSON.stringify(join(root, "src/index.ts"))),
  );

  const out = execFileSync(join(root, "node_modules/.bin/tsx"), ["two.mts"], { cwd: folder, encoding: "utf8" });

  expect(out).toBe("30\n");
});

test("a table of a durable database is not placed in memory", async () => {
  await expect(open(path(), { place: { cache: "memory:" } })).rejects.toThrow(/"cache".*never open again/);
});

test("the map can come from the environment, where no other user sees a password", async () => {
  const [home, away] = [path(), path()];
  const withMap = (map: string, ...args: string[]) =>
    percolator([...args, "--store", home], { env: { PERCOLATOR_PLACE: map } });
  await withMap(JSON.stringify({ orders: away }), "set", "orders", "o1", "amount", "30");

  const { out } = await percolator(["get", "orders", "o1", "amount", "--store", home, "--place", `orders=${away}`]);
  expect(out).toContain("30");
  for (const map of ["orders=postgres://me:hunter2@127.0.0.1", '{"orders":"/nowhere/me:hunter2@127.0.0.1"}']) {
    const { code, err } = await withMap(map, "tables");
    expect([code, err.includes("hunter2")]).toEqual([2, false]);
  }
});

test.skipIf(!hasValkey())("check does not vouch for the settings of a placed store that is trusted", async () => {
  const server = await startValkey();
  onTestFinished(() => server.stop());
  await using db = await open(path(), { place: { orders: `${server.url}?durability=trust` } });
  expect((await check(db)).durability).toBe("trust");
});

test("the dashboard reports an outage of a placed store", async () => {
  const away = memoryStore();
  let isDown = false;
  const run = (...call) => (isDown ? Promise.reject(new Error("down")) : away.run(...call));
  await using db = await open("memory:", {
    place: { orders: { ...away, run } },
    timeoutMs: 200,
    retentionMs: Infinity,
  });
  const outage = outageOf(db);
  isDown = true;
  await expect.poll(() => outage() ?? "none", { timeout: 10_000 }).toMatch(/^The store/);
  isDown = false;
  await expect.poll(() => outage() ?? "none", { timeout: 10_000 }).toBe("none");
});
