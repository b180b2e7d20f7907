import assert from "node:assert/strict";
import { check } from "../../src/admin/index.js";
import { type Database, table } from "../../src/index.js";
import { pagesOf, randomBelow, rowKey, type Workload } from "./workload.js";

const orders = table<{ user: number; total: number }>("orders", { indexes: { byUser: ["user"] } });
const pageRows = 20;

function withOrders(db: Database, rows: number): Pick<Workload, "load" | "close"> {
  return {
    async load() {
      await db.ensureIndexes(orders);
      for (const ids of pagesOf(rows)) {
        await db.transaction((tx) => {
          for (const id of ids) tx.setRow(orders, rowKey(id), { user: id, total: id });
        });
      }
    },
    close: () => db.close(),
  };
}

export function indexedWrites(db: Database, rows: number): Workload {
  return {
    ...withOrders(db, rows),
    operate: () => db.transaction((tx) => tx.set(orders, rowKey(randomBelow(rows)), "user", randomBelow(rows))),
    check: async () => assert.deepEqual((await check(db)).messages, []),
  };
}

export function pages(db: Database, rows: number): Workload {
  let wrongPages = 0;
  return {
    ...withOrders(db, rows),
    async operate() {
      const first = randomBelow(rows - pageRows + 1);
      const page = await db.list(orders, { index: "byUser", start: [first], limit: pageRows });
      if (page.rows.at(-1)?.value.total !== first + pageRows - 1) wrongPages++;
    },
    check: async () => assert.equal(wrongPages, 0),
  };
}
