import { randomUUID } from "node:crypto";
import { open } from "percolator-kv";
import type { Booking } from "../../../examples/shop/carrier.js";
import { startShop } from "../../../examples/shop/observers.js";
import { hold, pay } from "../../../examples/shop/shop.js";
import { seededRandom } from "../../../src/testing/seeded-random.js";
import { onError } from "./verdict.js";

// One process of the shop, which sells and observes until it is killed.
process.on("disconnect", () => process.exit(1));
const [store, carrierUrl, seed] = process.argv.slice(2);
const random = seededRandom(Number(seed));
const below = (count: number) => Math.floor(random() * count);
const db = await open(store, { lockTtlMs: 1000, onError });
await startShop(db, async (body, signal) => {
  const response = await fetch(carrierUrl, { method: "POST", body, signal });
  if (!response.ok) throw new Error(`The carrier answered ${response.status}.`);
  return (await response.json()) as Booking;
});
const lanes = [0, 1, 2].map(async () => {
  for (;;) {
    const cart = { customer: `c${below(8)}`, id: randomUUID(), product: `p${below(8)}`, count: 1 + below(3) };
    // Some holds run out just as they are paid.
    const order = await hold(db, cart, random() < 0.3 ? 1 + below(40) : 1500);
    if (order && random() < 0.7 && (await pay(db, order)) === "paid") process.send?.(order, () => {});
  }
});
await Promise.all(lanes);
