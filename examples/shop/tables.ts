import { table } from "percolator-kv";
import { z } from "zod";

const amount = z.int().nonnegative();

/** `supplied` is all the stock that there ever was, and `earned` the cents that it has brought in. */
export const products = table(
  "shop.products",
  { price: amount, tags: z.array(z.string()), stock: amount, supplied: amount, earned: amount },
  { indexes: { byTag: ["tags", "price"] } },
);

/** `deposited` is all the cents that ever went into the `wallet`. */
export const customers = table(
  "shop.customers",
  { email: z.email().toLowerCase(), wallet: amount, deposited: amount },
  { indexes: { byEmail: { columns: ["email"], unique: true } } },
);

/** Row: `key(customer, cart)`. */
export const orders = table(
  "shop.orders",
  {
    customer: z.string(),
    at: z.date(),
    product: z.string(),
    count: z.int().positive(),
    cents: amount,
    state: z.enum(["held", "paid", "released"]),
    tracking: z.string(),
  },
  { indexes: { byCustomer: ["customer", "at"] } },
);

/** Row: an order that may still be paid. The cell expires. */
export const holds = table<{ open: true }>("shop.holds");

/** Row: a product. Derived from the orders. */
export const sales = table<{ units: number }>("shop.sales");
