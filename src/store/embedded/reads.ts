import { now } from "../../base/unfaked.js";
import {
  type Answer,
  type Count,
  type Get,
  maxBatchBytes,
  type Page,
  type Scan,
  type ScanRow,
  type Time,
} from "../contract.js";
import { keyRange } from "../key-range.js";
import { counterKey, decodeKey, decodeRecord, encodeKey } from "./layout.js";
import type { Tree } from "./writer-thread.js";

export type Read = Get | Scan | ScanRow | Count | Time;

/** Reads the latest commit of any process, straight from the mapped file and without the write lock. */
export function readAll(tree: Tree, namespace: string, reads: readonly Read[]): Answer[] {
  try {
    return reads.map((read) => {
      if (read.kind === "time") return now();
      if (read.kind === "count") return tree.getBinaryFast(counterKey(namespace))?.readDoubleLE(0) ?? 0;
      if (read.kind !== "get") return scan(tree, namespace, read);
      const bytes = tree.getBinaryFast(encodeKey(namespace, read));
      return bytes && decodeRecord(bytes, false);
    });
  } finally {
    // LMDB would answer the next reads from this snapshot too.
    tree.resetReadTxn();
  }
}

function scan(tree: Tree, namespace: string, scan: Scan | ScanRow): Page {
  const range = keyRange(scan);
  const start = encodeKey(namespace, range.start);
  const end = encodeKey(namespace, range.end);
  const records: Page["records"] = [];
  if (start.compare(end) >= 0) return { records, more: false };
  const bounds = scan.reverse
    ? { start: end, end: start, reverse: true, exclusiveStart: true, inclusiveEnd: true }
    : { start, end };
  let pageBytes = 0;
  for (const entry of tree.getRange(bounds)) {
    if (records.length === scan.limit || pageBytes > maxBatchBytes) return { records, more: true };
    const { row, column } = decodeKey(namespace, entry.key);
    const { value, revision } = decodeRecord(entry.value, scan.keysOnly);
    records.push({ row, column, value, revision });
    pageBytes += entry.value.length;
  }
  return { records, more: false };
}
