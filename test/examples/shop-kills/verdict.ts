import type { Database } from "percolator-kv";
import { check } from "percolator-kv/admin";
import { audit, rowsOf, sum } from "../../../examples/shop/audit.js";
import { holds, orders, products, sales } from "../../../examples/shop/tables.js";

/** The carrier's failures are expected. */
export function onError(error: Error) {
  if (!error.message.includes('"shop.ship"')) console.error(`In the background: ${error.message}`);
}

/** Waits for the holds to end and the observers to rest, and gives all that is wrong then. A worker must run. */
export async function verdict(db: Database, parcels: Map<string, string>) {
  const timeoutMs = 120_000;
  const signal = AbortSignal.timeout(timeoutMs);
  for await (const { rows } of db.watch((reads) => reads.list(holds, { limit: 1 }), { signal })) if (!rows[0]) break;
  await db.settled({ timeoutMs });
  const faults = [...(await audit(db)), ...(await check(db)).messages];
  await using snapshot = await db.snapshot();
  const all = await rowsOf(snapshot, orders);
  const paid = [...all.values()].filter(({ state }) => state === "paid");
  for (const [row, { state, tracking }] of all) {
    if (state === "held") faults.push(`Order ${row} was never released.`);
    if (tracking !== parcels.get(row) || (state === "paid") !== parcels.has(row))
      faults.push(`Order ${row} is ${state}, with parcel ${tracking}; the carrier has ${parcels.get(row)}.`);
  }
  if (parcels.size !== paid.length) faults.push(`${parcels.size} parcels left for ${paid.length} paid orders.`);
  for (const name of (await rowsOf(snapshot, products)).keys()) {
    const sold = paid.filter(({ product }) => product === name);
    if (((await snapshot.get(sales, name, "units")) ?? 0) !== sum(sold, "count"))
      faults.push(`The sales of ${name} are wrong.`);
  }
  return { faults, paid: paid.length, released: all.size - paid.length };
}
