import type { Database, Reads, Table } from "../../src/index.js";
import type { IndexedColumn } from "../../src/recipes/index.js";
import type { Client } from "./client.js";
import { runInManner } from "./runs.js";
import type { Action, Person } from "./scenario.js";
import { collect } from "./tables.js";
import type { World } from "./world.js";

const keysOf = { email: ({ email }: Person) => email, tags: ({ tags }: Person) => tags };

/** The recipe for indexes. In every snapshot they agree with the rows, and no two rows share an email. */
export class People {
  private readonly rows: Table<{ person: Person }>;
  private readonly column: IndexedColumn<Person, "email" | "tags">;

  constructor(private readonly world: World) {
    this.rows = world.library.table("people");
    const indexes = { email: { key: keysOf.email, unique: true }, tags: { key: keysOf.tags } };
    this.column = world.library.indexedColumn(this.rows, "person", indexes);
  }

  change(client: Client, { changes, manner }: Action & { kind: "index" }, signal?: AbortSignal): Promise<void> {
    const { world, column } = this;
    return runInManner(world, client, manner, signal, async (tx) => {
      // A delete need not go through the recipe.
      const remove = (row: string) => (manner.twoPhase ? tx.deleteRow(this.rows, row) : column.delete(tx, row));
      const results = await Promise.allSettled(
        changes.map(({ row, person }) => (person ? column.set(tx, row, person) : remove(row))),
      );
      for (const result of results) {
        if (result.status === "rejected" && !(result.reason instanceof world.library.DuplicateKeyError))
          throw result.reason;
      }
    });
  }

  async check(db: Database): Promise<void> {
    for (const fault of await db.transaction((tx) => this.faults(tx))) this.world.violate("recipe", fault);
  }

  private async faults(reads: Reads): Promise<string[]> {
    const { column } = this;
    const people = await collect(reads.scan(this.rows));
    const faults: string[] = [];
    for (const index of ["email", "tags"] as const) {
      const pairs = people.flatMap(({ row, value }) =>
        [keysOf[index](value) ?? []].flat().map((key) => `${key} ${row}`),
      );
      const wanted = [...new Set(pairs)].sort();
      const entries = await collect(column.scan(reads, index));
      const found = entries.map(({ key, row }) => `${key} ${row}`);
      if (String(found) !== String(wanted)) faults.push(`index ${index} holds ${found}, and the rows ${wanted}`);
      if (entries.length === 0) continue;
      const [{ key }] = entries;
      const rows = entries.filter((entry) => entry.key === key).map(({ row }) => row);
      const [first, all] = [await column.find(reads, index, key), await collect(column.findAll(reads, index, key))];
      if (first !== rows[0] || String(all) !== String(rows))
        faults.push(`${key} gave ${first} and ${all}, not ${rows}`);
    }
    return faults;
  }
}
