import { atLine, faultAt } from "../../admin/lines.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import type { CsvRecord } from "./csv-records.js";
import { insteadOfKey, isAlike } from "./row.js";

export interface Header {
  readonly line: number;
  /** An empty one is allowed as long as nothing stands under it. */
  readonly names: readonly string[];
  /** A row may stop after the last column that has a name. */
  readonly minFields: number;
  readonly keysAt: readonly number[];
}

export function headerOf({ line, fields }: CsvRecord, keys: readonly string[]): Header {
  const names = fields.map((name) => name.trim());
  if (names.some((name) => name.includes("\0")))
    throw faultAt(line, "the header holds a zero byte. If the file is UTF-16, say --encoding utf-16le or utf-16be");
  const keysAt = keys.map((key) => names.indexOf(keyColumn(line, names, key)));
  const seen = new Set<string>();
  for (const name of names) {
    if (name !== "" && seen.has(name)) throw faultAt(line, `the header has the column ${quote(name)} twice`);
    seen.add(name);
  }
  return { line, names, minFields: names.findLastIndex((name) => name !== "") + 1, keysAt };
}

export function titleHint(line: number): string {
  return `If line ${line} is a title above the header, leave it out with --skip-lines`;
}

/** It may differ from `key` in case and spaces, if only one does. */
function keyColumn(line: number, names: readonly string[], key: string): string {
  const alike = names.filter((name) => name !== "" && isAlike(name, key));
  if (alike.includes(key)) return key;
  if (alike.length === 1) return alike[0] as string;
  if (alike.length > 1)
    throw faultAt(line, `the key column could be ${alike.map(quote).join(" or ")}. Spell --key as one of them`);
  const fault = `the header has no key column ${quote(key)}. ${insteadOfKey(key, names)}`;
  throw atLine(line, invalid(`${fault} ${titleHint(line)}.`));
}
