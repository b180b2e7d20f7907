/** Forgets an await, with nothing to catch what that work throws but the given listener. Prints the outcome and the balances. */
import { open, table } from "percolator-kv";

const [listener, fault, shape] = process.argv.slice(2);
if (listener !== "none") process.once(listener, () => process.on(listener, () => {}));
const wallets = table<{ n: number }>("wallets");
const db = await open("memory:");
await db.transaction((tx) => ["payer", "a", "b"].map((row) => tx.set(wallets, row, "n", 10)));

let runs = 0;
const outcome = await db
  .transaction(async (tx) => {
    if (shape !== "reader") tx.set(wallets, "payer", "n", (await tx.get(wallets, "payer", "n")) - 2);
    const loses = shape === "group" && ++runs === 1;
    if (loses) await db.transaction((rival) => rival.set(wallets, "payer", "n", 10));
    for (const row of ["a", "b"]) {
      const ownReads = async () => {
        for (let count = shape === "late" ? 4 : 0; count > 0; count--) await tx.get(wallets, "payer", "n");
      };
      void ownReads()
        .then(() => tx.get(wallets, row, "n"))
        .then((n) => {
          if (fault === "throws" && !loses) throw new Error("no such payee");
          if (fault === "writes") tx.set(wallets, row, "n", n + 1);
        });
    }
  })
  .catch((error) => error.message);
const { rows } = await db.list(wallets);
const listeners = process.listenerCount("unhandledRejection");
console.log(JSON.stringify({ outcome, balances: rows.map(({ value }) => value.n), listeners }));
