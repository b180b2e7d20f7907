import type { Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import { atLine, faultAt, type Line } from "../../admin/lines.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { insteadOfKey, isAlike, maxRecordBytes, type RowOptions } from "./row.js";

const usualDelimiters = [",", ";", "\t", "|"];

export interface Dialect {
  /** Several only for a header of one column: a line that any of them would split is then refused, not guessed at. */
  readonly delimiters: readonly string[];
  /** The header has a space after each delimiter, so spaces there are not part of the fields. */
  readonly isPadded: boolean;
}

export function parserOptions({ delimiters, isPadded }: Dialect): Options {
  return {
    delimiter: [...delimiters],
    ltrim: isPadded,
    record_delimiter: ["\r\n", "\n", "\r"],
    // Empty rows may have any number of fields, so we count them ourselves.
    relax_column_count: true,
    max_record_size: maxRecordBytes,
  };
}

/** The delimiter that Excel's `sep=` line names, if this is one. */
export function declaredDelimiter(line: Line | undefined): string | undefined {
  return /^"?sep=([^"\r\n])"?[,;\t]*\s*$/iu.exec(line?.text ?? "")?.[1];
}

/** Unless it is given, the delimiter is the one that gives a header with the key in it. */
export function dialectOf(opening: readonly Line[], { key, delimiter }: RowOptions): Dialect {
  const text = opening.map((line) => line.text).join("");
  if (delimiter) return readingOf(text, delimiter);
  const readings = usualDelimiters.map((each) => readingOf(text, each));
  const fitting = readings.filter(({ names }) => names.some((name) => isAlike(name, key)));
  const splitting = fitting.filter(({ names }) => names.length > 1);
  if (splitting.length > 1) {
    const choices = splitting.flatMap(({ delimiters }) => delimiters.map(quote)).join(" or at ");
    throw faultAt((opening[0] as Line).number, `the header can be split at ${choices}. Choose with --delimiter`);
  }
  if (splitting[0]) return splitting[0];
  if (fitting.length > 0) return { delimiters: usualDelimiters, isPadded: false };
  // Reading the header will fail. The widest reading gives the best message.
  return readings.reduce((a, b) => (b.names.length > a.names.length ? b : a));
}

function readingOf(text: string, delimiter: string): Dialect & { names: string[] } {
  const delimiters = [delimiter];
  const names = firstRecord(text, { delimiters, isPadded: true });
  // There is none if a space stands before a quote.
  const asWritten = firstRecord(text, { delimiters, isPadded: false });
  return { delimiters, isPadded: names.length > 1 && asWritten.slice(1).every((name) => name.startsWith(" ")), names };
}

function firstRecord(text: string, dialect: Dialect): string[] {
  try {
    return parse(text, { ...parserOptions(dialect), skip_records_with_empty_values: true, to: 1 })[0] ?? [];
  } catch {
    return [];
  }
}

export interface Header {
  /** An empty one is allowed as long as nothing stands under it. */
  readonly names: readonly string[];
  readonly keyAt: number;
}

/** The key column may differ from `key` in case and spaces, if only one does. */
export function headerOf(line: number, fields: readonly string[], key: string): Header {
  const names = fields.map((name) => name.trim());
  const alike = names.filter((name) => name !== "" && isAlike(name, key));
  if (alike.length === 0) {
    const title = "If this line is a title above the header, leave it out with --skip-lines.";
    throw atLine(line, invalid(`the header has no key column ${quote(key)}. ${insteadOfKey(key, names)} ${title}`));
  }
  const seen = new Set<string>();
  for (const name of names) {
    if (name !== "" && seen.has(name)) throw faultAt(line, `the header has the column ${quote(name)} twice`);
    seen.add(name);
  }
  if (alike.includes(key) || alike.length === 1)
    return { names, keyAt: names.indexOf(alike.includes(key) ? key : (alike[0] as string)) };
  throw faultAt(line, `the key column could be ${alike.map(quote).join(" or ")}. Spell --key as one of them`);
}
