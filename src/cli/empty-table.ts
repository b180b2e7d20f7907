import { type Database, table } from "../index.js";

export const emptyTableHint = 'That table holds no data. "percolator tables" lists those that do.';

export async function holdsData(db: Database, name: string): Promise<boolean> {
  const { done } = await db.transaction((tx) => tx.scan(table(name), { limit: 1 }).next());
  return !done;
}
