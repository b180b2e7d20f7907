// Writes to a store until it is full, and prints how each transaction ended.
import { open, type PercolatorError, table } from "percolator-kv";

export interface Ending {
  row: string;
  /** What it wrote to the columns `a`, `b` and `c`. */
  value: string;
  error?: Pick<PercolatorError, "code" | "message" | "transaction">;
}

const rows = table<Record<string, string>>("rows");
const db = await open(process.argv[2], { lockTtlMs: 100, timeoutMs: 300 });
const endings: Ending[] = [];

async function fill(loop: number) {
  // Values in heads and in data records, with each kind of commit, so that the end comes at different steps.
  const [bytes, commit] = [loop % 2 ? 1500 : 9000, (["auto", "two-phase", "async"] as const)[loop % 3]] as const;
  for (let count = 0; count < 500; count++) {
    const row = `${loop}-${count}`;
    const value = row.padEnd(bytes, ".");
    try {
      await db.transaction((tx) => tx.setRow(rows, row, { a: value, b: value, c: value }), { commit });
      endings.push({ row, value });
    } catch (error) {
      const { code, message, transaction } = error as PercolatorError;
      endings.push({ row, value, error: { code, message, transaction } });
      // On a busy machine, a call may merely be late.
      if (message.includes("full")) return;
    }
  }
}

await Promise.all([0, 1, 2, 3, 4, 5].map(fill));
// It leaves without closing, so what it had left to do stays undone.
process.stdout.write(JSON.stringify(endings), () => process.exit(0));
