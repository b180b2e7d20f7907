// Opens a sound data file whose last pages were never written, and then one that was cut short.
import { statSync, truncateSync } from "node:fs";
import { embeddedStore } from "percolator-kv/embedded";

const file = `${process.argv[2]}/percolator.mdb`;
// For a write that is not essential, the file is first made longer than it needs to be.
const put = (row, bytes) => ({ kind: "put", row, column: "", value: new Uint8Array(bytes), essential: true });

async function visit(...batches) {
  const store = embeddedStore(process.argv[2]);
  try {
    await store.connect({ namespace: "n", durability: "verify", create: true });
    for (const batch of batches) await store.run("n", batch);
    return "opened";
  } catch (error) {
    return error.code;
  } finally {
    await store.close();
  }
}

const churn = Array.from({ length: 5 }, () => [put("a", 3)]);
await visit(...churn, [put("b", 300_000), { kind: "remove", row: "b", column: "", expected: "6" }]);
console.log(statSync(file).size < 300_000 ? await visit([put("c", 900_000)]) : "the file is whole");
truncateSync(file, 100_000);
console.log(await visit());
