import { observer, open, table } from "percolator-kv";

const orders = table("orders");
const totals = table("totals");
const sumOrders = observer("sum", orders, "price", async (tx, { value = 0, previous = 0 }) => {
  tx.set(totals, "all", "sum", ((await tx.get(totals, "all", "sum")) ?? 0) + value - previous);
});

/** Rival transactions and an observer, in a new namespace. It gives 55. */
export async function sum(target) {
  const db = await open(target, { namespace: `sum-${crypto.randomUUID()}` });
  try {
    await db.startWorker([sumOrders]);
    const order = async (tx) => {
      const count = ((await tx.get(totals, "all", "count")) ?? 0) + 1;
      tx.set(totals, "all", "count", count);
      tx.setRow(orders, String(count), { price: count, placed: new Date(), seal: new Uint8Array([count]) });
    };
    await Promise.all(Array.from({ length: 10 }, () => db.transaction(order)));
    await db.settled();
    return await db.transaction((tx) => tx.get(totals, "all", "sum"));
  } finally {
    await db.close();
  }
}
