import type { Database } from "../api/database.js";
import { readControl } from "../io/control.js";
import { sessionOf } from "./session.js";

/** An index that the store's writers keep. */
export interface IndexStatus {
  table: string;
  name: string;
  columns: string[];
  unique: boolean;
  /** A `ready` one can be read with `db.list(table(name), { index })`. A `computed` one is an `indexedColumn`'s. */
  state: "building" | "ready" | "computed";
}

/** The indexes of all tables, or of one. It writes nothing. */
export async function listIndexes(db: Database, tableName?: string): Promise<IndexStatus[]> {
  const { indexes } = await readControl(sessionOf(db));
  return indexes
    .filter(({ table }) => tableName === undefined || table === tableName)
    .map(({ table, name, columns, unique, state }) => {
      const shown = state === "registered" || state === "filling" ? "building" : state;
      return { table, name, columns: [...columns], unique, state: shown };
    });
}
