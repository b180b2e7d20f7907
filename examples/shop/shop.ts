import { type Database, key, type Reads } from "percolator-kv";
import { customers, holds, orders, products } from "./tables.js";

export interface Cart {
  readonly customer: string;
  /** Chosen by the customer's browser, so that a request that is sent twice makes one order. */
  readonly id: string;
  readonly product: string;
  readonly count: number;
}

export function supply(db: Database, product: string, count: number, price: number, tags: string[]): Promise<void> {
  return db.transaction(async (tx) => {
    const { stock = 0, supplied = 0, earned = 0 } = (await tx.getRow(products, product)) ?? {};
    tx.setRow(products, product, { price, tags, stock: stock + count, supplied: supplied + count, earned });
  });
}

/** Throws `DuplicateKeyError` if another customer has the address. */
export function signUp(db: Database, customer: string, email: string, cents: number): Promise<void> {
  return db.transaction(async (tx) => {
    const { wallet = 0, deposited = 0 } = (await tx.getRow(customers, customer)) ?? {};
    tx.setRow(customers, customer, { email, wallet: wallet + cents, deposited: deposited + cents });
  });
}

/** Takes the goods off the shelf for `ttlMs`. Gives the order, or `undefined` if there are too few. */
export function hold(db: Database, { customer, id, product, count }: Cart, ttlMs: number): Promise<string | undefined> {
  const order = key(customer, id);
  return db.transaction(async (tx) => {
    if (await tx.get(orders, order, "state")) return order;
    const [price = 0, stock = 0] = await Promise.all([
      tx.get(products, product, "price"),
      tx.get(products, product, "stock"),
    ]);
    if (stock < count) return undefined;
    tx.set(products, product, "stock", stock - count);
    tx.setRow(orders, order, { customer, at: new Date(), product, count, cents: price * count, state: "held" });
    tx.set(holds, order, "open", true, { ttlMs });
    return order;
  });
}

/** Paying twice charges once. */
export function pay(db: Database, order: string): Promise<"paid" | "too late" | "too little money"> {
  return db.transaction(async (tx) => {
    const { state, customer = "", product = "", cents = 0 } = (await tx.getRow(orders, order)) ?? {};
    if (state === "paid") return "paid";
    if (!(await tx.get(holds, order, "open"))) return "too late";
    const wallet = (await tx.get(customers, customer, "wallet")) ?? 0;
    if (wallet < cents) return "too little money";
    tx.set(customers, customer, "wallet", wallet - cents);
    tx.set(products, product, "earned", ((await tx.get(products, product, "earned")) ?? 0) + cents);
    tx.set(orders, order, "state", "paid");
    tx.delete(holds, order, "open");
    return "paid";
  });
}

/** A page of a shelf, cheapest first. The cursor can go in the link to the next page. */
export function browse(reads: Pick<Reads, "list">, tag: string, cursor?: string) {
  return reads.list(products, { index: "byTag", prefix: [tag], limit: 2, cursor });
}

export function latestOrders(reads: Pick<Reads, "list">, customer: string, limit: number) {
  return reads.list(orders, { index: "byCustomer", prefix: [customer], reverse: true, limit });
}
