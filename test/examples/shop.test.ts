import { open } from "percolator-kv";
import { expect, test } from "vitest";
import { audit } from "../../examples/shop/audit.js";
import { unreliableCarrier } from "../../examples/shop/carrier.js";
import { shopDay } from "../../examples/shop/day.js";
import { startShop } from "../../examples/shop/observers.js";
import { hold, pay, signUp, supply } from "../../examples/shop/shop.js";
import { customers, products } from "../../examples/shop/tables.js";
import { verdict } from "./shop-kills/verdict.js";

test.concurrent("a day in the shop", async () => {
  await using db = await open("memory:", { onError() {} });
  const lines: string[] = [];
  await shopDay(db, (line) => lines.push(line));
  expect(lines.join("\n")).toMatch(
    /mug at 650, teapot at 2200\n {2}page: kettle.*li is refused.*belongs to wang.*books (\w+), but.*shipped as \1.*3700 cents.*released.*5 kettles.*too late.*2 mugs sold/s,
  );
});

test.concurrent("a rush oversells nothing, holds that end with no worker are released, and the audit sees theft", async () => {
  await using db = await open("memory:", { onError() {} });
  const { book, parcels } = unreliableCarrier(() => {});
  await (await startShop(db, book)).close();
  await supply(db, "mug", 6, 100, []);
  await signUp(db, "wang", "wang@example.com", 400);
  const cart = (id: number) => ({ customer: "wang", id: String(id), product: "mug", count: 1 });
  await hold(db, cart(0), 1);
  await hold(db, cart(1), 1);
  const rush = await Promise.all([2, 3, 4, 5, 6, 7].map((id) => hold(db, cart(id), 600_000)));
  const held = rush.filter((order) => order !== undefined);
  expect(await Promise.all([...held, ...held].map((order) => pay(db, order)))).toEqual(Array(8).fill("paid"));
  await startShop(db, book);
  expect(await verdict(db, parcels)).toEqual({ faults: [], paid: 4, released: 2 });

  await db.transaction((tx) => [tx.set(products, "mug", "stock", 1), tx.set(customers, "wang", "wallet", 1)]);
  expect(await audit(db)).toEqual(["The stock of mug is wrong.", "The wallet of wang is wrong."]);
});
