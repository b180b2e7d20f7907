import type { Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import { faultAt, type Line } from "../../admin/lines.js";
import { quote } from "../../encoding/cell.js";
import { textOf } from "./opening.js";
import { isAlike, maxRecordBytes, type RowOptions } from "./row.js";

const usualDelimiters = [",", ";", "\t", "|"];

export interface Dialect {
  /** Several only for a header of one column: a line that any of them would split is then refused, not guessed at. */
  readonly delimiters: readonly string[];
  /** The header has a space after each delimiter, so spaces there are not part of the fields. */
  readonly isPadded: boolean;
  /** As the user gave it. */
  readonly quote: RowOptions["quote"];
}

export function parserOptions(dialect: Dialect): Options {
  return {
    delimiter: [...dialect.delimiters],
    ltrim: dialect.isPadded,
    quote: dialect.quote === "none" ? false : '"',
    record_delimiter: ["\r\n", "\n", "\r"],
    // Empty rows may have any number of fields, so we count them ourselves.
    relax_column_count: true,
    max_record_size: maxRecordBytes,
  };
}

/** Spreadsheets quote the fields of a TSV, and databases do not. Two quote marks on different lines could be either. */
export function isQuotingInDoubt(dialect: Dialect): boolean {
  return dialect.quote === undefined && dialect.delimiters.includes("\t");
}

/** The delimiter that Excel's `sep=` line names, if this is one. */
export function declaredDelimiter(line: Line): string | undefined {
  return /^"?sep=([^"\r\n])"?[,;\t]*\s*$/iu.exec(line.text)?.[1];
}

/** Unless it is given, the delimiter is the one that splits the header and leaves every key column in it. */
export function dialectOf(opening: readonly Line[], options: RowOptions): Dialect {
  const text = textOf(opening);
  if (options.delimiter) return readingOf(text, options.delimiter, options);
  const readings = usualDelimiters.map((each) => readingOf(text, each, options));
  const fitting = readings.filter(({ names }) => options.keys.every((key) => names.some((name) => isAlike(name, key))));
  const splitting = fitting.filter(({ names }) => names.length > 1);
  if (splitting.length > 1) {
    const choices = splitting.flatMap(({ delimiters }) => delimiters.map(quote)).join(" or at ");
    throw faultAt((opening[0] as Line).number, `the header can be split at ${choices}. Choose with --delimiter`);
  }
  if (splitting[0]) return splitting[0];
  if (fitting.length > 0) return { delimiters: usualDelimiters, isPadded: false, quote: options.quote };
  // Reading the header will fail. The widest reading gives the best message.
  return readings.reduce((a, b) => (b.names.length > a.names.length ? b : a));
}

function readingOf(text: string, delimiter: string, options: RowOptions): Dialect & { names: string[] } {
  const plain = { delimiters: [delimiter], isPadded: false, quote: options.quote };
  const names = firstRecord(text, { ...plain, isPadded: true });
  // There is none if a space stands before a quote.
  const asWritten = firstRecord(text, plain);
  return { ...plain, isPadded: names.length > 1 && asWritten.slice(1).every((name) => name.startsWith(" ")), names };
}

function firstRecord(text: string, dialect: Dialect): string[] {
  try {
    return parse(text, { ...parserOptions(dialect), skip_records_with_empty_values: true, to: 1 })[0] ?? [];
  } catch {
    return [];
  }
}
