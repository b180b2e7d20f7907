import { AsyncLocalStorage } from "node:async_hooks";
import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { setTimeout as sleep } from "node:timers/promises";
import { memoryStore, open, type Store, type TelemetryEvent, table } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { expect, test } from "vitest";
import { recordEvents } from "./events.js";
import { workOnSecrets } from "./secrets.js";

const accounts = table<{ balance: number }>("accounts");

function stagesOf(events: TelemetryEvent[]) {
  return events.flatMap((event) => (event.kind === "stage" ? `${event.stage} ${event.outcome}` : []));
}

test.each([
  ["auto", ["commit-point", "transaction"]],
  ["two-phase", ["prewrite", "validate", "commit-point", "transaction", "secondaries"]],
] as const)(
  "a transaction reports each of its stages once, with the time that it took (%s)",
  async (commit, ending) => {
    const store = memoryStore();
    const slow: Store = { ...store, run: (...call) => sleep(10).then(() => store.run(...call)) };
    const db = await open(slow, { namespace: "shop", commit });
    const events = recordEvents();
    await db.transaction(async (tx) => {
      tx.set(accounts, "wang", "balance", (await tx.get(accounts, "wang", "balance")) ?? 1);
      tx.set(accounts, "li", "balance", 2);
    });
    await db.close();

    expect(events[0]).toMatchObject({ kind: "stage", namespace: "shop", client: expect.any(String) });
    const stages = ["begin", "read", ...ending];
    expect(stagesOf(events)).toEqual(stages.map((stage) => `${stage} ok`));
    const ms = Object.fromEntries(events.flatMap((e) => (e.kind === "stage" ? [[e.stage, e.durationMs]] : [])));
    // It read only what it wrote, so it has nothing to ask when it validates.
    for (const stage of stages.filter((each) => each !== "validate")) expect(ms[stage], stage).toBeGreaterThan(5);
    expect(ms.transaction).toBeGreaterThan(ms.read + (ms.prewrite ?? 0) + ms["commit-point"]);
  },
);

test("a subscriber runs in the context of each caller, though their calls fail in one batch", async () => {
  const store = memoryStore();
  let failures = 0;
  const db = await open({
    ...store,
    run: (...call) => (failures-- > 0 ? Promise.reject(new Error("reset")) : store.run(...call)),
  });
  const snapshot = await db.snapshot();
  const caller = new AsyncLocalStorage<string>();
  const heardIn: unknown[] = [];
  const listener = (event) => event.counter === "storeRetries" && heardIn.push(caller.getStore());
  subscribe("percolator-kv", listener);

  failures = 1;
  await Promise.all(["wang", "li"].map((row) => caller.run(row, () => snapshot.get(accounts, row, "balance"))));

  unsubscribe("percolator-kv", listener);
  await db.close();
  expect(heardIn.filter(Boolean)).toEqual(["wang", "li"]);
});

test("stats count commits, conflicts, retries, what is open and what the store was sent", async () => {
  const store = memoryStore();
  const sent = { storeRequests: 0, storeOperations: 0 };
  const db = await open({
    ...store,
    run(namespace, operations) {
      sent.storeRequests++;
      sent.storeOperations += operations.length;
      return store.run(namespace, operations);
    },
  });
  await using rival = await open(store);
  let runs = 0;
  await db.transaction(async (tx) => {
    await tx.get(accounts, "wang", "balance");
    expect(db.stats().open).toBe(1);
    if (runs++ === 0) await rival.transaction((other) => other.set(accounts, "wang", "balance", 1));
    tx.set(accounts, "wang", "balance", 2);
  });
  await db.transaction((tx) => tx.get(accounts, "wang", "balance"));
  await db.transaction((tx) => tx.set(accounts, "li", "balance", 1), { commit: "async" });
  await db.close();
  expect(db.stats()).toMatchObject({ commits: 2, asyncCommits: 1, conflicts: 1, retries: 1, open: 0, ...sent });
  expect(rival.stats()).toMatchObject({ commits: 1, conflicts: 0 });
});

test.each([
  [1, "CLOSED", { rolledBack: 2, rolledForward: 0 }],
  [2, "COMMIT_UNKNOWN", { rolledBack: 0, rolledForward: 1 }],
])("stats count the locks of a client that died after call %i of its commit", async (call, code, counts) => {
  const store = memoryStore();
  const link = faultyStore(store);
  await using doomed = await open(link, { lockTtlMs: 200, commit: "two-phase" });
  const dying = doomed.transaction(async (tx) => {
    for (const row of ["wang", "li"]) tx.set(accounts, row, "balance", (await tx.get(accounts, row, "balance")) ?? 1);
    link.crashAt(call, "after");
  });
  await expect(dying).rejects.toMatchObject({ code });
  expect(link.crashed).toBe(true);
  await using db = await open(store);
  for (const row of ["li", "wang"]) await db.transaction((tx) => tx.set(accounts, row, "balance", 2));
  expect(db.stats()).toMatchObject(counts);
});

test("the events add up to the stats, name every failure, and hold nothing of the data", async () => {
  const events = recordEvents();
  const { storeRequests, storeOperations, open, ...counters } = await workOnSecrets();
  expect(counters).toMatchObject({ observerRuns: 1, observerFailures: 1, notifications: 2 });
  for (const [name, count] of Object.entries(counters))
    expect(events.filter((event) => event.kind === "count" && event.counter === name).length, name).toBe(count);
  expect(stagesOf(events)).toEqual(
    expect.arrayContaining(["prewrite CONFLICT", "transaction THROWN", "observer THROWN", "validate ok", "notify ok"]),
  );
  expect(JSON.stringify(events)).not.toContain("secret");
});
