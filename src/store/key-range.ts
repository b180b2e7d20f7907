import { compareText, sortable, successor } from "../base/text-order.js";
import type { Key, Scan, ScanRow } from "./contract.js";

export function compareKeys(a: Key, b: Key): number {
  return compareText(a.row, b.row) || compareText(a.column, b.column);
}

/** The keys that a scan of either kind covers: `start` inclusive, `end` exclusive. */
export function keyRange(scan: Scan | ScanRow): { start: Key; end: Key } {
  if (scan.kind === "scan") return scan;
  const { row, start, end } = scan;
  return {
    start: { row, column: start },
    end: end === undefined ? { row: successor(row), column: "" } : { row, column: end },
  };
}

/** What is left of a scan once it has reached `last`. */
export function scanAfter<S extends Scan | ScanRow>(scan: S, last: Key): S {
  const { row, column } = last;
  if (scan.kind === "scanRow") return scan.reverse ? { ...scan, end: column } : { ...scan, start: successor(column) };
  return scan.reverse ? { ...scan, end: { row, column } } : { ...scan, start: { row, column: successor(column) } };
}

/** The part of a scan up to and including `last`. */
export function scanThrough<S extends Scan | ScanRow>(scan: S, last: Key): S {
  const { row, column } = last;
  if (scan.kind === "scanRow") return scan.reverse ? { ...scan, start: column } : { ...scan, end: successor(column) };
  return scan.reverse ? { ...scan, start: { row, column } } : { ...scan, end: { row, column: successor(column) } };
}

/** A string that is unique to the key and that `<` orders as keys are ordered. */
export function keyId(key: Key): string {
  return `${sortable(key.row)}\0${sortable(key.column)}`;
}
