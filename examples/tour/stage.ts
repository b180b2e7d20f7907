import { randomBytes } from "node:crypto";
import { type Database, type OpenOptions, type Table, table } from "percolator-kv";
import { concurrently } from "../concurrently.js";

/** The tour keeps to a namespace of its own, unless the URL names one. */
export function tourOptions(target: string): OpenOptions {
  return {
    namespace: /:\/\/.*[?&]namespace=/.test(target) ? undefined : "percolator-tour",
    // The paper's protocol, which the tour shows. Snapshot isolation is enough, since a transfer writes all that it reads.
    commit: "two-phase",
    isolation: "snapshot",
    // A third of the default, so that there is less waiting for the dead.
    lockTtlMs,
    // In the user's namespace, how long history stays is not ours to decide.
    retentionMs: Infinity,
  };
}

export const lockTtlMs = 1000;

/** What the parts of one tour share: a database, tables that no other run uses, and the verdict. */
export class Stage {
  failures = 0;
  readonly #prefix = `tour-${randomBytes(6).toString("hex")}`;
  readonly #tables: Table[] = [];

  constructor(readonly db: Database) {}

  table<Columns extends object>(name: string): Table<Columns> {
    const fullName = `${this.#prefix}.${name}`;
    this.#tables.push(table(fullName));
    return table<Columns>(fullName);
  }

  check(holds: boolean, claim: string): void {
    console.log(`   ${holds ? "ok" : "FAILED"}: ${claim}`);
    if (!holds) this.failures++;
  }

  /** Deletes all that this run wrote. */
  async clear(): Promise<void> {
    await concurrently(4, this.#tables, (each) =>
      this.db.transaction(async (tx) => {
        let count = 0;
        for await (const { row, column } of tx.scan(each)) {
          tx.delete(each, row, column);
          if (++count % 5000 === 0) await tx.flush();
        }
      }),
    );
  }
}
