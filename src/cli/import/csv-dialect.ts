import type { Options } from "csv-parse";
import { parse } from "csv-parse/sync";
import { atLine, faultAt, type Line } from "../../admin/lines.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { insteadOfKey, maxRecordBytes, type RowOptions } from "./row.js";

const usualDelimiters = [",", ";", "\t", "|"];

export interface Dialect {
  /** Several only for a header of one column: a line that any of them would split is then refused, not guessed at. */
  readonly delimiters: readonly string[];
  /** The opening lines, without one that only names the delimiter. */
  readonly lines: readonly Line[];
}

export function parserOptions(delimiters: readonly string[]): Options {
  return {
    delimiter: [...delimiters],
    record_delimiter: ["\r\n", "\n", "\r"],
    // Empty rows may have any number of fields, so we count them ourselves.
    relax_column_count: true,
    max_record_size: maxRecordBytes,
  };
}

/** The delimiter is the one given, the one in Excel's `sep=` line, or the one that gives a header with the key. */
export function dialectOf(opening: readonly Line[], { key, delimiter }: RowOptions): Dialect {
  const declared = /^"?sep=([^"\r\n])"?[,;\t]*\s*$/iu.exec(opening[0]?.text ?? "")?.[1];
  const lines = declared ? opening.slice(1) : opening;
  const given = delimiter ?? declared;
  if (given) return { delimiters: [given], lines };

  const text = lines.map((line) => line.text).join("");
  const readings = usualDelimiters.map((each) => ({ delimiter: each, names: headerOf(text, each) }));
  const fitting = readings.filter(({ names }) => names.includes(key.trim()));
  const splitting = fitting.filter(({ names }) => names.length > 1).map((reading) => reading.delimiter);
  if (splitting.length > 1) {
    const fault = `the header can be split at ${splitting.map(quote).join(" or at ")}. Choose with --delimiter`;
    throw faultAt((lines[0] as Line).number, fault);
  }
  if (splitting.length === 1) return { delimiters: splitting, lines };
  if (fitting.length > 0) return { delimiters: usualDelimiters, lines };
  // Reading the header will fail. The widest reading gives the best message.
  return { delimiters: [readings.reduce((a, b) => (b.names.length > a.names.length ? b : a)).delimiter], lines };
}

function headerOf(text: string, delimiter: string): string[] {
  try {
    const [fields = []] = parse(text, { ...parserOptions([delimiter]), skip_records_with_empty_values: true, to: 1 });
    return fields.map((name) => name.trim());
  } catch {
    return [];
  }
}

/** The names of the columns. An empty one is allowed as long as nothing stands under it. */
export function checkHeader(line: number, fields: readonly string[], key: string): string[] {
  const names = fields.map((name) => name.trim());
  if (!names.includes(key.trim())) {
    const title = "If this line is a title above the header, leave it out with --skip-lines.";
    throw atLine(line, invalid(`the header has no key column ${quote(key)}. ${insteadOfKey(key, names)} ${title}`));
  }
  const seen = new Set<string>();
  for (const name of names) {
    if (name !== "" && seen.has(name)) throw faultAt(line, `the header has the column ${quote(name)} twice`);
    seen.add(name);
  }
  return names;
}
