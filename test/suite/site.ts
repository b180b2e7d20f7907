import { randomBytes } from "node:crypto";
import { type Database, type OpenOptions, open, type Reads, type Store, table } from "percolator-kv";
import { faultyStore } from "percolator-kv/testing";
import { onTestFinished } from "vitest";
import { collect } from "./collect.js";

/** Makes an empty namespace on the store under test. */
export type NewSite = () => Site;

/** One namespace. Its clients are closed when the test ends. */
export class Site {
  readonly namespace = `suite-${randomBytes(6).toString("hex")}`;

  constructor(readonly store: Store) {}

  async client(options: OpenOptions = {}, target: Store | string = this.store) {
    const db = await open(target, { namespace: this.namespace, durability: "trust", ...options });
    onTestFinished(() => db.close());
    return db;
  }

  async faultyClient(options: OpenOptions = {}) {
    const store = faultyStore(this.store);
    return { store, db: await this.client(options, store) };
  }
}

export const accounts = table<Record<string, number>>("accounts");
export const things = table<Record<string, unknown>>("things");

export function setBalances(db: Database, balances: Record<string, number>) {
  return db.transaction(async (tx) => {
    for (const [row, balance] of Object.entries(balances)) tx.set(accounts, row, "balance", balance);
  });
}

export function balances(db: Database) {
  return db.transaction(balancesIn);
}

export async function balancesIn(reader: Reads) {
  return Object.fromEntries((await collect(reader.scan(accounts))).map(({ row, value }) => [row, value]));
}

export { collect };

export function codeOf(work: Promise<unknown>): Promise<string> {
  return work.then(
    () => "ok",
    (error) => error.code ?? Promise.reject(error),
  );
}
