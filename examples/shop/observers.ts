import { type Database, type Observer, observer, RetryLater, type Worker } from "percolator-kv";
import type { Carrier } from "./carrier.js";
import { customers, holds, orders, products, sales } from "./tables.js";

/** Every process of the shop starts with this. */
export async function startShop(db: Database, carrier: Carrier): Promise<Worker> {
  await db.ensureIndexes(products, customers, orders);
  return db.startWorker([release, ship(carrier), countSales]);
}

/**
 * Puts unpaid goods back on the shelf. It asks the order what was held, and not `previous`:
 * a hold that comes and goes while no worker runs has no previous value.
 */
const release = observer("shop.release", holds, "open", async (tx, { row: order, value: isOpen }) => {
  if (isOpen) return;
  const { state, product = "", count = 0 } = (await tx.getRow(orders, order)) ?? {};
  if (state !== "held") return;
  tx.set(products, product, "stock", ((await tx.get(products, product, "stock")) ?? 0) + count);
  tx.set(orders, order, "state", "released");
});

/** A run may be repeated after a timeout or a crash, so the order is the idempotency key. */
function ship(carrier: Carrier): Observer {
  return observer(
    "shop.ship",
    orders,
    "state",
    async (tx, { row: order, value: state, signal }) => {
      if (state !== "paid") return;
      const booking = await carrier(order, signal);
      if ("retryAfterMs" in booking) throw new RetryLater(booking.retryAfterMs);
      tx.set(orders, order, "tracking", booking.tracking);
    },
    { concurrency: 8, timeoutMs: 500 },
  );
}

/** To count in another way, change the handler and raise the version: `sales` is then emptied and made anew. */
const countSales = observer(
  "shop.count-sales",
  orders,
  "state",
  async (tx, { row: order, value, previous }) => {
    if (value !== "paid" || previous === "paid") return;
    const { product = "", count = 0 } = (await tx.getRow(orders, order)) ?? {};
    tx.set(sales, product, "units", ((await tx.get(sales, product, "units")) ?? 0) + count);
  },
  { version: 1, outputs: [sales] },
);
