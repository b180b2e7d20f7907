import { setTimeout as sleep } from "node:timers/promises";
import { type Database, open, type Snapshot, type Store, table } from "../../src/index.js";
import { valkeyStore } from "../../src/store/valkey/index.js";
import { type Bank, type Cells, openingBalance } from "./accounts.js";
import { type OurOptions, randomBelow, rowId, rowKey } from "./workload.js";

export const accounts = table<{ balance: number }>("accounts");

/** Short, so that the collector is at work during a run, as it is in a store that has been busy for a while. */
const retentionMs = 4000;

export function openOurs(url: string, { delayMs, ...options }: OurOptions = {}): Promise<Database> {
  return open(delayMs === undefined ? url : delayed(valkeyStore(url), delayMs), { retentionMs, ...options });
}

/** On one Valkey, a batch is one round trip. */
function delayed(store: Store, delayMs: number): Store {
  return { ...store, run: (namespace, operations) => sleep(delayMs).then(() => store.run(namespace, operations)) };
}

/** Each operation is a transaction. */
export function ourAccounts(db: Database, tables = [accounts]): Bank & Cells {
  const tableOf = (id: number): typeof accounts => tables[id % tables.length] as typeof accounts;
  return {
    create: (ids) =>
      db.transaction((tx) => {
        for (const id of ids) tx.set(tableOf(id), rowKey(id), "balance", openingBalance);
      }),
    transfer: (from, to, amount) =>
      db.transaction(async (tx) => {
        const [fromKey, toKey] = [rowKey(from), rowKey(to)];
        const [fromBalance = 0, toBalance = 0] = await Promise.all([
          tx.get(tableOf(from), fromKey, "balance"),
          tx.get(tableOf(to), toKey, "balance"),
        ]);
        tx.set(tableOf(from), fromKey, "balance", fromBalance - amount);
        tx.set(tableOf(to), toKey, "balance", toBalance + amount);
      }),
    read: (id) => db.transaction((tx) => tx.get(tableOf(id), rowKey(id), "balance")),
    write: (id, balance) => db.transaction((tx) => tx.set(tableOf(id), rowKey(id), "balance", balance)),
    async *balances() {
      const snapshot = await db.snapshot();
      for (const each of tables) for await (const { row, value } of snapshot.scan(each)) yield [rowId(row), value];
      await snapshot.close();
    },
    drain: () => db.client.idle(),
    close: () => db.close(),
  };
}

/** Every other account is in the table `savings`. */
export async function ourSplitAccounts(url: string, place: Record<string, string> | undefined): Promise<Bank> {
  return ourAccounts(await open(url, { place }), [accounts, table("savings")]);
}

/** A transfer also reads an account that it does not write, which only a serializable commit has to check. */
export function ourCheckedAccounts(db: Database, rows: number): Bank {
  const transfer: Bank["transfer"] = (from, to, amount) =>
    db.transaction(async (tx) => {
      const keys = [from, to, randomBelow(rows)].map(rowKey) as [string, string, string];
      const [fromBalance = 0, toBalance = 0] = await Promise.all(keys.map((key) => tx.get(accounts, key, "balance")));
      tx.set(accounts, keys[0], "balance", fromBalance - amount);
      tx.set(accounts, keys[1], "balance", toBalance + amount);
    });
  return { ...ourAccounts(db), transfer };
}

export function ourLoneReads(db: Database): Cells {
  return { ...ourAccounts(db), read: (id) => db.get(accounts, rowKey(id), "balance") };
}

/** All reads share one snapshot, which the first of them opens. */
export function ourSnapshot(db: Database): Cells {
  let opening: Promise<Snapshot> | undefined;
  let snapshot: Snapshot | undefined;
  const read = (id: number): Promise<unknown> => {
    if (snapshot) return snapshot.get(accounts, rowKey(id), "balance");
    opening ??= db.snapshot();
    return opening.then((opened) => {
      snapshot = opened;
      return read(id);
    });
  };
  return { ...ourAccounts(db), read };
}
