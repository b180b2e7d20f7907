import type { Page, Store } from "percolator-kv";
import { space } from "../../src/encoding/cell.js";
import { scanRows } from "../../src/encoding/keys.js";
import { scanAfter } from "../../src/store/key-range.js";

/** Streams the raw records of some key spaces of the default namespace. */
export async function* recordsIn(store: Store, spaces: readonly (keyof typeof space)[]) {
  for (const where of spaces) {
    for (let scan = scanRows(space[where], 1024); ; ) {
      const [{ records, more }] = (await store.run("percolator", [scan])) as Page[];
      yield* records;
      if (!more) break;
      scan = scanAfter(scan, records[records.length - 1]);
    }
  }
}

/** All but the few records in which clients coordinate. */
export async function sizeOf(store: Store) {
  const size = { records: 0, bytes: 0 };
  for await (const { row, column, value } of recordsIn(store, [
    "heads",
    "graves",
    "history",
    "data",
    "notifications",
  ])) {
    size.records++;
    size.bytes += row.length + column.length + value.length;
  }
  return size;
}
