import { randomUUID } from "node:crypto";
import { type Database, DuplicateKeyError } from "percolator-kv";
import { audit } from "./audit.js";
import { unreliableCarrier } from "./carrier.js";
import { startShop } from "./observers.js";
import { browse, hold, latestOrders, pay, signUp, supply } from "./shop.js";
import { customers, products, sales } from "./tables.js";

/** A short day in the shop. It throws if the books do not add up at the end. */
export async function shopDay(db: Database, say: (line: string) => void): Promise<void> {
  await startShop(db, unreliableCarrier((line) => say(`  carrier: ${line}`)).book);

  say("The kitchen shelf, cheapest first");
  await supply(db, "kettle", 5, 3490, ["kitchen", "electric"]);
  await supply(db, "mug", 20, 650, ["kitchen"]);
  await supply(db, "teapot", 3, 2200, ["kitchen", "gift"]);
  await supply(db, "lamp", 4, 1800, ["electric", "gift"]);
  let cursor: string | undefined;
  do {
    const page = await browse(db, "kitchen", cursor);
    say(`  page: ${page.rows.map(({ row, value }) => `${row} at ${value.price}`).join(", ")}`);
    cursor = page.cursor;
  } while (cursor);

  say("Two customers give one address");
  await signUp(db, "wang", "wang@example.com", 5000);
  await signUp(db, "li", "Wang@example.com", 5000).catch((error) => {
    if (!(error instanceof DuplicateKeyError)) throw error;
    say("  li is refused");
  });
  say(`  it belongs to ${(await db.find(customers, "byEmail", ["wang@example.com"]))?.row}`);

  /** What the customer's open page would show, until the newest order has come to its end. */
  const follow = async (): Promise<void> => {
    for await (const { rows } of db.watch((reads) => latestOrders(reads, "wang", 1))) {
      const { count, product, state, tracking } = rows[0]?.value ?? {};
      say(`  live: ${count} × ${product}, ${tracking ? `shipped as ${tracking}` : state}`);
      if (tracking || state === "released") break;
    }
  };
  const order = async (product: string, count: number, ttlMs: number): Promise<string> => {
    const held = await hold(db, { customer: "wang", id: randomUUID(), product, count }, ttlMs);
    if (!held) throw new Error(`The ${product} is sold out.`);
    return held;
  };

  say("wang buys two mugs, and presses Pay twice");
  const mugs = await order("mug", 2, 600_000);
  await Promise.all([follow(), pay(db, mugs), pay(db, mugs)]);
  say(`  ${await db.get(customers, "wang", "wallet")} cents are left`);

  say("wang puts a kettle in the cart, and walks away");
  const kettle = await order("kettle", 1, 500);
  await follow();
  say(
    `  ${await db.get(products, "kettle", "stock")} kettles are on the shelf, and paying is ${await pay(db, kettle)}`,
  );

  await db.settled({ observers: ["shop.count-sales"] });
  const faults = await audit(db);
  if (faults.length > 0) throw new Error(faults.join(" "));
  say(`Money and stock add up, with ${await db.get(sales, "mug", "units")} mugs sold.`);
}
