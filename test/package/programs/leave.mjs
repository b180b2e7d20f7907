// `leave.mjs FOLDER open` ends with the store open, and `leave.mjs FOLDER exit` in the middle of its commits.
import { open, table } from "percolator-kv";

const [folder, how] = process.argv.slice(2);
const db = await open(folder);
const write = (row) => db.transaction((tx) => tx.set(table("t"), row, "c", "x".repeat(100_000)));
await Promise.race(Array.from({ length: 100 }, (_, n) => write(`${how} ${n}`)));
console.log("written");
if (how === "exit") process.exit(0);
