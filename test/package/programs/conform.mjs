// `conform.mjs ADAPTER TARGET` runs the conformance checks, and prints each that fails.
import { conformanceChecks } from "percolator-kv/testing";

const [adapter, target] = process.argv.slice(2);
const newStore = (await import(`percolator-kv/${adapter}`))[`${adapter}Store`];
for (const { name, run } of conformanceChecks) {
  await run(() => newStore(target)).catch((error) => console.log(`${name}: ${error.stack}`));
}
console.log("checked");
