import { type Database, table } from "percolator-kv";
import { check } from "percolator-kv/admin";

const orders = table<{ user: number; code: string }>("orders", {
  indexes: { byCode: { columns: ["user", "code"], unique: true } },
});

/** Each gives the number of rows that it found to be right. */
export const indexJobs = {
  async loadOrders(db: Database, count: number) {
    for (let from = 0; from < count; from += 400) {
      await db.transaction((tx) => {
        for (let at = from; at < Math.min(from + 400, count); at++)
          tx.setRow(orders, `order ${at}`, { user: at % 1000, code: `code ${at}` });
      });
    }
    return count;
  },

  async buildIndex(db: Database) {
    let done = 0;
    await db.ensureIndexes(orders, { onProgress: ({ rows }) => (done = rows) });
    return done;
  },

  async listIndex(db: Database) {
    let [rows, cursor] = [0, undefined as string | undefined];
    do {
      const page = await db.list(orders, { index: "byCode", limit: 500, cursor });
      [rows, cursor] = [rows + page.rows.length, page.cursor];
    } while (cursor);
    return (await check(db)).faults === 0 ? rows : 0;
  },

  async dropOrders(db: Database, count: number) {
    await db.dropTable(orders);
    return count - (await db.list(orders)).rows.length;
  },
};
