import { CsvError, type Parser, parse } from "csv-parse";
import { faultAt, type Line } from "../../admin/lines.js";
import { ignore } from "../../base/errors.js";
import { type Dialect, isQuotingInDoubt, parserOptions } from "./csv-dialect.js";
import { maxRecordBytes } from "./row.js";

export interface CsvRecord {
  readonly line: number;
  readonly fields: readonly string[];
}

const chunkLength = 64 * 1024;

const unquoted = "If quote marks are ordinary text in this file, say --quote none";
const quoting = `${unquoted}. Otherwise put the whole field in quotes, and double each quote inside it`;
const causes: Partial<Record<CsvError["code"], string>> = {
  CSV_QUOTE_NOT_CLOSED: `a quote is opened and never closed. ${unquoted}`,
  CSV_INVALID_CLOSING_QUOTE: `a field goes on after its closing quote. ${quoting}`,
  INVALID_OPENING_QUOTE: `there is a quote in the middle of a field. ${quoting}`,
  CSV_MAX_RECORD_SIZE: `the record is longer than ${maxRecordBytes / 2 ** 20} MiB, or a quote is left open. ${unquoted}`,
};

/** Parses from line `firstLine` on. We count lines ourselves, since the parser counts a CRLF between quotes as two. */
export async function* csvRecords(
  lines: AsyncIterable<Line>,
  firstLine: number,
  dialect: Dialect,
): AsyncGenerator<CsvRecord> {
  let line = firstLine;
  const records: CsvRecord[] = [];
  const parser = parse({
    ...parserOptions(dialect),
    on_record(fields: string[]) {
      const breaks = fields.reduce((count, field) => count + (field.match(/\r\n?|\n/g)?.length ?? 0), 0);
      if (breaks > 0 && isQuotingInDoubt(dialect)) {
        const fault = `a quote opens here and closes on line ${line + breaks}, which may be one row or several`;
        throw faultAt(line, `${fault}. ${unquoted}. If they enclose fields, as Excel's do, say --quote double`);
      }
      records.push({ line, fields });
      line += breaks + 1;
      return null;
    },
  }).on("error", ignore);
  async function* parsed(text: string, isLast: boolean): AsyncGenerator<CsvRecord> {
    const error = await feed(parser, text, isLast);
    // A fault in these lies before the parser's own.
    yield* records.splice(0);
    if (error) throw error instanceof CsvError ? faultAt(line, causes[error.code] ?? error.message) : error;
  }
  let chunk = "";
  for await (const { number, text } of lines) {
    if (number >= firstLine) chunk += text;
    if (chunk.length < chunkLength) continue;
    yield* parsed(chunk, false);
    chunk = "";
  }
  yield* parsed(chunk, true);
}

function feed(parser: Parser, text: string, isLast: boolean): Promise<unknown> {
  return new Promise((resolve) => (isLast ? parser.end(text, resolve as () => void) : parser.write(text, resolve)));
}
