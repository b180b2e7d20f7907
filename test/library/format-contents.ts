import { observer } from "percolator-kv";
import { add } from "../hazards/counting.js";
import { things } from "../suite/site.js";

/** What the format fixture's writer and its test agree on. */
export const everyType = {
  simple: [undefined, null, false, true, 300, -300, 0.5, "é😀", "\ud800", -(2n ** 70n), new Date(1e12)],
  bytes: [Uint8Array.of(0, 255), Buffer.of(1)],
  nested: { bare: Object.assign(Object.create(null), { a: 1 }), map: new Map([[1, new Set(["a"])]]) },
};

export const long = (word: string) => word.repeat(100);

/** Adds up differences, and counts its runs. */
export const watcher = observer("watcher", things, "watched", async (tx, { row, value = 0, previous = 0 }) => {
  if (row === "poison") throw new Error("cannot digest");
  await add(tx, row, "copy", (value as number) - (previous as number));
  await add(tx, row, "runs", 1);
});

export const latecomer = observer("latecomer", things, "watched", (tx, { row }) => add(tx, row, "late", 1));
