import type { Database } from "../../api/database.js";
import { open } from "../../api/open.js";
import { hasCode, ignore } from "../../base/errors.js";
import { demoNamespace } from "../../io/telemetry.js";
import { observer } from "../../observers/observer.js";
import type { Store } from "../../store/contract.js";
import { memoryStore } from "../../store/memory/index.js";
import { faultyStore } from "../../testing/faulty-store.js";
import { table } from "../../transaction/table.js";

const accounts = table<{ balance: number; opened: Date; tags: Set<string> }>("accounts", {
  indexes: { byOpened: ["opened"] },
});
const sessions = table<{ user: string }>("sessions");
const orders = table<{ items: { sku: string; count: number }[]; totalCents: bigint }>("orders");
const options = {
  namespace: `${demoNamespace}sample`,
  retentionMs: Infinity,
  commit: "two-phase",
  isolation: "snapshot",
  // Its failures are staged.
  onError: ignore,
} as const;

const invoices = observer("invoices", orders, "items", (_, { value }) => {
  if (value?.length === 0) throw new Error("An invoice needs at least one item.");
});

/** Scratch data with something for every part of the inspector: versions, an index, a deadline, a dead client's locks, a failed run. */
export async function openSampleData(): Promise<Database> {
  const store = memoryStore();
  const db = await open(store, options);
  await db.ensureIndexes(accounts);
  await db.transaction((tx) => {
    tx.set(sessions, "f3a9", "user", "wang", { ttlMs: 86_400_000 });
    for (const [index, row] of ["chen", "li", "wang", "zhao"].entries())
      tx.setRow(accounts, row, { balance: 100, opened: new Date(Date.UTC(2024, index * 2, 1)) });
    tx.set(accounts, "wang", "tags", new Set(["savings", "joint"]));
    tx.setRow(orders, "1001", { items: [{ sku: "kettle", count: 1 }], totalCents: 3490n });
    tx.setRow(orders, "1002", { items: [], totalCents: 0n });
  });
  for (const amount of [30, 5, 12]) await transfer(db, "wang", "li", amount, ignore);
  const worker = await db.startWorker([invoices], { maxAttempts: 1 });
  await db.settled().catch((error) => {
    if (!hasCode(error, "OBSERVER_FAILED")) throw error;
  });
  await worker.close();
  await leaveLocks(store, "chen", "zhao", 1);
  await leaveLocks(store, "li", "wang", 2);
  return db;
}

function transfer(db: Database, from: string, to: string, amount: number, beforeCommit: () => void): Promise<void> {
  return db.transaction(async (tx) => {
    tx.set(accounts, from, "balance", ((await tx.get(accounts, from, "balance")) ?? 0) - amount);
    tx.set(accounts, to, "balance", ((await tx.get(accounts, to, "balance")) ?? 0) + amount);
    beforeCommit();
  });
}

/** Its client dies in the first round trip of the commit, which locks, or the second, which commits the primary. */
async function leaveLocks(store: Store, from: string, to: string, roundTrip: number): Promise<void> {
  const link = faultyStore(store);
  const doomed = await open(link, options);
  await transfer(doomed, from, to, 25, () => link.crashAt(roundTrip, "after")).catch(ignore);
  await doomed.close();
}
