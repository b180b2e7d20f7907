import assert from "node:assert/strict";
import { pagesOf, randomBelow, type Workload } from "./workload.js";

export const openingBalance = 1000;

/** Numbered accounts in some store. We and each peer provide them, and the workloads below drive all alike. */
export interface Accounts {
  /** Creates these with the opening balance. */
  create(ids: number[]): Promise<unknown>;
  balances(): AsyncIterable<[id: number, balance: number]>;
  drain?(): Promise<void>;
  close(): Promise<void>;
}

export interface Bank extends Accounts {
  /** Reads both balances and writes both, retrying until that succeeds. */
  transfer(from: number, to: number, amount: number): Promise<unknown>;
}

export interface Cells extends Accounts {
  read(id: number): Promise<unknown>;
  write(id: number, balance: number): Promise<unknown>;
}

export function transfers(bank: Bank, rows: number): Workload {
  // The total alone would not notice a transfer that was lost whole, or applied twice.
  let weightedChange = 0;
  return {
    ...upkeep(bank, rows),
    async operate() {
      const from = randomBelow(rows);
      const to = (from + 1 + randomBelow(rows - 1)) % rows;
      const amount = 1 + randomBelow(10);
      await bank.transfer(from, to, amount);
      weightedChange += (to - from) * amount;
    },
    tally: () => weightedChange,
    async check(tally) {
      const found = { accounts: 0, money: 0, weightedChange: 0 };
      for await (const [id, balance] of bank.balances()) {
        found.accounts++;
        found.money += balance;
        found.weightedChange += id * (balance - openingBalance);
      }
      assert.deepEqual(found, { accounts: rows, money: rows * openingBalance, weightedChange: tally });
    },
  };
}

export function reads(cells: Cells, rows: number): Workload {
  let wrongReads = 0;
  return {
    ...upkeep(cells, rows),
    async operate() {
      if (Number(await cells.read(randomBelow(rows))) !== openingBalance) wrongReads++;
    },
    check: async () => assert.equal(wrongReads, 0),
  };
}

export function writes(cells: Cells, rows: number): Workload {
  const expected = new Array<number>(rows).fill(openingBalance);
  // One value for each round, so that the order of racing writes does not matter.
  let balance = openingBalance + 1;
  return {
    ...upkeep(cells, rows),
    operate() {
      const id = randomBelow(rows);
      expected[id] = balance;
      return cells.write(id, balance);
    },
    async check() {
      const found: number[] = [];
      for await (const [id, stored] of cells.balances()) found[id] = stored;
      assert.deepEqual(found, expected);
      balance++;
    },
  };
}

export function upkeep(accounts: Accounts, rows: number): Pick<Workload, "load" | "drain" | "close"> {
  return {
    async load() {
      for (const ids of pagesOf(rows)) await accounts.create(ids);
    },
    drain: async () => accounts.drain?.(),
    close: () => accounts.close(),
  };
}
