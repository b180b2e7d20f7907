import { runInNewContext } from "node:vm";
import { open, type Store } from "percolator-kv";
import { valueToJson } from "percolator-kv/admin";
import { faultyStore } from "percolator-kv/testing";
import { afterEach, expect, onTestFinished, test, vi } from "vitest";
import { randomName, systemRuntime } from "../../src/base/runtime.js";
import { memoryStore } from "../../src/store/memory/index.js";
import { scratchFolder } from "../servers/programs.js";
import { accounts, balances, setBalances, things } from "../suite/site.js";

afterEach(() => {
  vi.useRealTimers();
  vi.restoreAllMocks();
});

async function opened(target: string | Store, options = {}) {
  const db = await open(target, options);
  onTestFinished(() => db.close());
  return db;
}

test.each([
  ["memory", () => "memory:"],
  ["a folder", scratchFolder],
  ["a store with faults", () => faultyStore(memoryStore(), { faultRate: 0.3, faults: ["delay", "lost-request"] })],
])("rival transactions commit on %s while the test's clock stands still", async (_, target) => {
  vi.useFakeTimers();
  const db = await opened(target());
  const add = () =>
    db.transaction(async (tx) =>
      tx.set(accounts, "li", "balance", ((await tx.get(accounts, "li", "balance")) ?? 0) + 1),
    );
  await Promise.all([add(), add(), add()]);
  expect(await balances(db)).toEqual({ li: 3 });
});

test("a test that moves its clock by a year does not expire a live lock", async () => {
  vi.useFakeTimers();
  const store = memoryStore();
  const holder = await (await opened(store)).begin();
  holder.set(accounts, "li", "balance", 1);
  await holder.flush();
  vi.advanceTimersByTime(365 * 24 * 3600_000);
  await expect(setBalances(await opened(store, { timeoutMs: 50 }), { li: 2 })).rejects.toMatchObject({
    code: "TIMEOUT",
  });
  await holder.commit();
});

test.each([
  ["fake timers", () => vi.useFakeTimers()],
  ["a mocked Date", () => vi.setSystemTime(0)],
])("a date is a date under %s, and one of a subclass is still refused", async (_, fake) => {
  const db = await opened("memory:");
  const store = (value: unknown) => db.transaction((tx) => tx.set(things, "r", "c", value));
  const real = new Date(1);
  const birthday = new (class Birthday extends Date {})(3);
  fake();
  const dates = [real, new Date(2)];
  await store(dates);
  expect(await db.transaction((tx) => tx.get(things, "r", "c"))).toEqual(dates);
  expect(valueToJson(dates)).toEqual(dates.map((date) => ({ $date: date.toJSON() })));
  await expect(store(birthday)).rejects.toThrow("an instance of Birthday");
});

test("clients draw different names while Math.random is mocked", () => {
  vi.spyOn(Math, "random").mockReturnValue(0.5);
  expect(randomName(systemRuntime)).not.toBe(randomName(systemRuntime));
});

test("an error from another realm, as Node's own are under Jest, is not taken for an answer", async () => {
  const store = memoryStore();
  let isBroken = false;
  const run: Store["run"] = async (namespace, operations) =>
    isBroken ? operations.map(() => runInNewContext('new Error("reset")')) : store.run(namespace, operations);
  const db = await opened(
    { connect: (options) => store.connect(options), close: () => store.close(), run },
    { timeoutMs: 50 },
  );
  isBroken = true;
  const failure = await balances(db).catch((error) => error);
  isBroken = false;
  expect(failure).toMatchObject({ code: "STORE_UNAVAILABLE", message: expect.stringMatching(/: reset\.?$/) });
});
