import { fork } from "node:child_process";
import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
import { open } from "percolator-kv";
import { audit } from "../../../examples/shop/audit.js";
import { unreliableCarrier } from "../../../examples/shop/carrier.js";
import { startShop } from "../../../examples/shop/observers.js";
import { signUp, supply } from "../../../examples/shop/shop.js";
import { orders } from "../../../examples/shop/tables.js";
import { seededRandom } from "../../../src/testing/seeded-random.js";
import { startValkeyCluster } from "../../servers/valkey.js";
import { onError, verdict } from "./verdict.js";

const [processes, lives] = [2, 3];
const seed = Number(process.env.SEED ?? randomInt(2 ** 31));
const random = seededRandom(seed);
console.log(`The shop on a three-shard Valkey Cluster, with SEED=${seed}`);

// The carrier must remember its parcels when their senders die, so it lives here.
const { book, parcels } = unreliableCarrier(() => {});
const carrier = createServer(async (request, response) => {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  try {
    response.end(JSON.stringify(await book(await text(request), gone.signal)));
  } catch {
    response.writeHead(500).end();
  }
});
await once(carrier.listen(0, "127.0.0.1").unref(), "listening");
const carrierUrl = `http://127.0.0.1:${(carrier.address() as AddressInfo).port}`;
const acknowledged: string[] = [];

/** Its life is counted in sales, so that it dies at work however slow the machine is. */
async function runAndKill(store: string) {
  const args = [store, carrierUrl, String(Math.floor(random() * 2 ** 31))];
  const child = fork(new URL("./shopper.js", import.meta.url), args, { timeout: 180_000 });
  let [salesLeft, lastMs] = [5 + Math.floor(random() * 20), random() * 30];
  child.on("message", (order: string) => {
    acknowledged.push(order);
    if (--salesLeft === 0) void sleep(lastMs).then(() => child.kill("SIGKILL"));
  });
  const [, signal] = await once(child, "close");
  if (signal !== "SIGKILL") throw new Error("A process of the shop failed or got stuck before it was killed.");
}

const cluster = await startValkeyCluster();
try {
  await using db = await open(cluster.url, { onError });
  for (let at = 0; at < 8; at++) {
    await supply(db, `p${at}`, 10_000, 100 + at, ["all", `shelf ${at % 2}`]);
    await signUp(db, `c${at}`, `c${at}@example.com`, 10_000_000);
  }
  const lanes = Array.from({ length: processes }, async () => {
    const found: string[] = [];
    for (let life = 0; life < lives; life++)
      found.push(...(await Promise.all([audit(db), runAndKill(cluster.url)]))[0]);
    return found;
  });
  const faults = (await Promise.all(lanes)).flat();
  await startShop(db, book);
  const end = await verdict(db, parcels);
  faults.push(...end.faults);
  for (const order of acknowledged)
    if ((await db.get(orders, order, "state")) !== "paid") faults.push(`The payment of ${order} was lost.`);
  console.log(`${processes * lives} processes killed; ${end.paid} orders shipped, and ${end.released} released.`);
  if (faults.length > 0) throw new Error(faults.join("\n"));
  console.log("Money, stock, sales and parcels add up, and the store is sound.");
} finally {
  await cluster.stop();
}
