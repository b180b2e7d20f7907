import type { Database, Reads, Table } from "percolator-kv";
import { customers, orders, products } from "./tables.js";

/** What does not add up, in one snapshot. It must find nothing at any moment, whatever has crashed. */
export async function audit(db: Database): Promise<string[]> {
  await using snapshot = await db.snapshot();
  const all = [...(await rowsOf(snapshot, orders)).values()];
  const faults: string[] = [];
  for (const [name, { stock = 0, supplied, earned }] of await rowsOf(snapshot, products)) {
    const taken = all.filter(({ product, state }) => product === name && state !== "released");
    const paid = taken.filter(({ state }) => state === "paid");
    if (stock + sum(taken, "count") !== supplied) faults.push(`The stock of ${name} is wrong.`);
    if (sum(paid, "cents") !== earned) faults.push(`The earnings of ${name} are wrong.`);
  }
  for (const [name, { wallet = 0, deposited }] of await rowsOf(snapshot, customers)) {
    const paid = all.filter(({ customer, state }) => customer === name && state === "paid");
    if (wallet + sum(paid, "cents") !== deposited) faults.push(`The wallet of ${name} is wrong.`);
  }
  return faults;
}

export async function rowsOf<Columns extends object>(
  reads: Reads,
  table: Table<Columns>,
): Promise<Map<string, Partial<Columns>>> {
  const found = new Map<string, Partial<Columns>>();
  let cursor: string | undefined;
  do {
    const page = await reads.list(table, { cursor });
    for (const { row, value } of page.rows) found.set(row, value);
    cursor = page.cursor;
  } while (cursor);
  return found;
}

export function sum<Column extends string>(rows: Partial<Record<Column, number>>[], column: Column): number {
  return rows.reduce((total, row) => total + (row[column] ?? 0), 0);
}
