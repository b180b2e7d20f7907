import { compareText, prefixEnd } from "../base/text-order.js";
import { headRow } from "../encoding/cell.js";
import { scanRows } from "../encoding/keys.js";
import type { Scan, ScanRow } from "../store/contract.js";
import { checkOptions, oneOf, wholeAtLeast } from "./options.js";
import { checkedCell, checkText, type Table } from "./table.js";

/** Bounds are on the row for `scan` and on the column for `scanRow`. They all apply, in either direction. */
export interface ScanOptions {
  prefix?: string | undefined;
  /** Inclusive. */
  start?: string | undefined;
  /** Exclusive. */
  end?: string | undefined;
  reverse?: boolean | undefined;
  /** Counts cells. */
  limit?: number | undefined;
}

const scanOptions = ["prefix", "start", "end", "reverse", "limit"];

export function tableRange(table: Table<object>, options: ScanOptions, maxKeyBytes: number): Scan {
  const { start, end, reverse, limit } = bounds(options);
  const keyAt = (row: string): Scan["start"] => checkedCell(table, row, "", maxKeyBytes + boundSlackBytes).key;
  const first = keyAt(start);
  const whole = scanRows(headRow(table.name, ""), limit);
  return { ...whole, start: first, end: end === undefined ? whole.end : keyAt(end), reverse };
}

export function rowRange(table: Table<object>, row: string, options: ScanOptions, maxKeyBytes: number): ScanRow {
  const { start, end, reverse, limit } = bounds(options);
  const { key } = checkedCell(table, row, start, maxKeyBytes + boundSlackBytes);
  if (end !== undefined) checkedCell(table, row, end, maxKeyBytes + boundSlackBytes);
  return { kind: "scanRow", row: key.row, start, end, reverse, limit, keysOnly: false };
}

/** A bound just past the longest key is a little longer than it. */
const boundSlackBytes = 8;

export function bounds(options: ScanOptions): {
  start: string;
  end: string | undefined;
  reverse: boolean;
  limit: number;
} {
  checkOptions(options, scanOptions);
  const prefix = checkText("prefix", options.prefix ?? "");
  const start = checkText("start", options.start ?? "");
  const ends = [options.end === undefined ? undefined : checkText("end", options.end), prefixEnd(prefix)];
  return {
    start: compareText(start, prefix) > 0 ? start : prefix,
    end: ends.filter((end) => end !== undefined).sort(compareText)[0],
    reverse: oneOf("reverse", options.reverse ?? false, [true, false]),
    limit: wholeAtLeast("limit", options.limit ?? Infinity, 0),
  };
}
