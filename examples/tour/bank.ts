import type { Database, Table, Transaction } from "percolator-kv";

export type Accounts = Table<{ balance: number }>;

export interface Transfer {
  readonly from: string;
  readonly to: string;
  readonly amount: number;
}

export interface Bank {
  readonly accounts: Accounts;
  /** One row for each transfer, written in its transaction. */
  readonly ledger: Table<{ transfer: Transfer }>;
  readonly owners: readonly string[];
}

const transfersAtOnce = 6;

export async function move(tx: Transaction, accounts: Accounts, { from, to, amount }: Transfer): Promise<void> {
  const [paying = 0, paid = 0] = await Promise.all([from, to].map((owner) => tx.get(accounts, owner, "balance")));
  tx.set(accounts, from, "balance", paying - amount);
  tx.set(accounts, to, "balance", paid + amount);
}

/** Makes random transfers until its client dies, and reports each one after it has committed. */
export async function transferForever(
  db: Database,
  { accounts, ledger, owners }: Bank,
  acknowledge: (id: string) => void,
): Promise<void> {
  const below = (limit: number): number => Math.floor(Math.random() * limit);
  const lane = async (): Promise<void> => {
    for (;;) {
      const [id, first] = [crypto.randomUUID(), below(owners.length)];
      const second = (first + 1 + below(owners.length - 1)) % owners.length;
      const transfer = { from: owners[first] as string, to: owners[second] as string, amount: 1 + below(20) };
      await db.transaction(async (tx) => {
        await move(tx, accounts, transfer);
        tx.set(ledger, id, "transfer", transfer);
      });
      acknowledge(id);
    }
  };
  await Promise.all(Array.from({ length: transfersAtOnce }, lane));
}
