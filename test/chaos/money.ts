import { type Database, type Reads, table } from "percolator-kv";
import type { Random } from "../checker/random.js";
import { expectedCode } from "../checker/recorder.js";
import type { Tally } from "./workload.js";

/** One for each store. Every account starts at zero, and may be overdrawn. */
const banks = ["cash", "savings", "shares"].map((name) => table<{ balance: number }>(name));
/** How many transfers each client has made. */
const receipts = table<{ count: number }>("receipts");
const accountsPerBank = 4;

async function sumOf(reads: Reads, tables: typeof banks | (typeof receipts)[]): Promise<number> {
  let sum = 0;
  for (const each of tables) for await (const { value } of reads.scan(each)) sum += value;
  return sum;
}

async function audit(reads: Reads): Promise<void> {
  const sum = await sumOf(reads, banks);
  if (sum !== 0) throw new Error(`a snapshot of the three stores is off by ${sum}`);
}

/** Moves money from one store to the two others. It throws if money, or a transfer that it made, is lost or doubled. */
export async function moveMoney(db: Database, name: string, random: Random, lockTtlMs: number, tally: Partial<Tally>) {
  let [least, most] = [0, 0];
  while (process.connected) {
    const timeoutMs = random.pick([3, 25]) * lockTtlMs;
    const payer = random.pick(banks);
    const amount = random.integer(1, 9);
    const rows = banks.map(() => `account-${random.integer(1, accountsPerBank)}`);
    const commit = random.pick(["auto", "async"] as const);
    try {
      const count = await db.transaction(
        async (tx) => {
          const made = (await tx.get(receipts, name, "count")) ?? 0;
          if (made < least || made > most)
            throw new Error(`${name} has ${made} receipts for ${least} to ${most} transfers`);
          const balances = await Promise.all(banks.map((bank, at) => tx.get(bank, rows[at], "balance")));
          for (const [at, bank] of banks.entries())
            tx.set(bank, rows[at], "balance", (balances[at] ?? 0) + (bank === payer ? -2 * amount : amount));
          tx.set(receipts, name, "count", made + 1);
          return made + 1;
        },
        { timeoutMs, commit },
      );
      [least, most] = [count, count];
      tally.transfers = count;
      if (random.chance(0.3)) await db.transaction(audit, { timeoutMs });
    } catch (error) {
      if (expectedCode(error) === "COMMIT_UNKNOWN") most++;
    }
  }
}

/** Gives the number of transfers. */
export function demandMoney(db: Database): Promise<number> {
  return db.transaction(async (tx) => {
    await audit(tx);
    return sumOf(tx, [receipts]);
  });
}
