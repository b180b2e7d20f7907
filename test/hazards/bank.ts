import type { Database, Reads, Transaction, TransactionOptions } from "percolator-kv";
import { accounts, setBalances } from "../suite/site.js";
import type { Stage } from "./stage.js";

export const before = { wang: 100, li: 50 };
export const after = { wang: 70, li: 80 };

/** A well-behaved client of a store that holds the balances `before`. */
export async function bank(stage: Stage) {
  const db = await stage.client();
  await setBalances(db, before);
  await stage.rest();
  return db;
}

export const balance = (reader: Reads, row: string) => reader.get(accounts, row, "balance");
export const lockBalance = (tx: Transaction, row: string) => tx.getForUpdate(accounts, row, "balance");
export const balanceNow = (db: Database, row: string) => db.transaction((tx) => balance(tx, row));

/** The first row that a transaction writes is its primary. With `undefined`, it deletes. */
export function write(tx: Transaction, balances: Record<string, number | undefined>) {
  for (const [row, value] of Object.entries(balances)) {
    if (value === undefined) tx.delete(accounts, row, "balance");
    else tx.set(accounts, row, "balance", value);
  }
}

/** A manual transaction that has buffered these writes. */
export async function writing(db: Database, balances: Record<string, number>, options?: TransactionOptions) {
  const tx = await db.begin(options);
  write(tx, balances);
  return tx;
}

export function remove(db: Database, ...rows: string[]) {
  return db.transaction((tx) => write(tx, Object.fromEntries(rows.map((row) => [row, undefined]))));
}

/** Writes 1 to 10 to each row, which pushes what was there into history. */
export async function bury(db: Database, ...rows: string[]) {
  for (let value = 1; value <= 10; value++) await setBalances(db, Object.fromEntries(rows.map((row) => [row, value])));
}

export async function addTo(tx: Transaction, row: string, amount: number) {
  write(tx, { [row]: ((await balance(tx, row)) ?? 0) + amount });
}
