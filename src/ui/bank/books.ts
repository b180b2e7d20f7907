import type { Database } from "../../api/database.js";
import { type OpenOptions, open } from "../../api/open.js";
import { decodeValue, encodeValue } from "../../encoding/value.js";
import type { Get, Put, Store, StoredRecord } from "../../store/contract.js";
import { table } from "../../transaction/table.js";
import type { Mode } from "../wire.js";

export const accounts = table<Record<"checking" | "savings", number>>("accounts");

export interface Account {
  readonly row: string;
  readonly column: "checking" | "savings";
}

export interface Ledger {
  read(wanted: readonly Account[]): Promise<number[]>;
  write(account: Account, balance: number): void;
}

/** One client's way to the accounts. The modes differ only here. */
export interface Books {
  /** Absent where there are no transactions. */
  readonly db: Database | undefined;
  run<T>(work: (ledger: Ledger) => Promise<T>): Promise<T>;
}

/** Short, so that a killed client's locks expire while one watches, and the history stays small. */
export const demoTimes = { lockTtlMs: 1000, retentionMs: 5000 };

const schemes: Record<Exclude<Mode, "none">, OpenOptions> = {
  "two-phase": { commit: "two-phase", isolation: "snapshot" },
  async: { commit: "async", isolation: "snapshot" },
  pessimistic: { commit: "two-phase", isolation: "snapshot" },
  serializable: { commit: "two-phase" },
  "one-phase": {},
  // Groups form by themselves, among the transactions of one client.
  group: {},
};

export async function openBooks(store: Store, namespace: string, mode: Mode): Promise<Books> {
  if (mode === "none") return bareBooks(store, namespace);
  const db = await open(store, { ...demoTimes, namespace, ...schemes[mode] });
  const get = mode === "pessimistic" ? "getForUpdate" : "get";
  return {
    db,
    run: (work) =>
      db.transaction((tx) =>
        work({
          read: (wanted) =>
            Promise.all(wanted.map(async ({ row, column }) => (await tx[get](accounts, row, column)) ?? 0)),
          write: ({ row, column }, balance) => tx.set(accounts, row, column, balance),
        }),
      ),
  };
}

/** One round trip to read and one to write, as an application without this library would do it. */
function bareBooks(store: Store, namespace: string): Books {
  const read = async (wanted: readonly Account[]): Promise<number[]> => {
    const gets = wanted.map((account): Get => ({ kind: "get", ...account }));
    const records = (await store.run(namespace, gets)) as StoredRecord[];
    return records.map(({ value }) => decodeValue(value) as number);
  };
  return {
    db: undefined,
    async run(work) {
      const puts: Put[] = [];
      const result = await work({
        read,
        write: (account, balance) =>
          puts.push({ kind: "put", ...account, value: encodeValue(balance, () => account.row) }),
      });
      if (puts.length > 0) await store.run(namespace, puts);
      return result;
    },
  };
}
