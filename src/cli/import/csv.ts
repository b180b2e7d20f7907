import { CsvError, type Parser, parse } from "csv-parse";
import { faultAt, type Line } from "../../admin/lines.js";
import { ignore, invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { counted } from "../output.js";
import { type Dialect, declaredDelimiter, dialectOf, type Header, headerOf, parserOptions } from "./csv-dialect.js";
import { maxRecordBytes, type Row, type RowOptions } from "./row.js";

interface CsvRecord {
  readonly line: number;
  readonly fields: readonly string[];
}

const chunkLength = 64 * 1024;

const quoting = "Put the whole field in quotes, and double each quote inside it";
const causes: Partial<Record<CsvError["code"], string>> = {
  CSV_QUOTE_NOT_CLOSED: "a quote is opened and never closed",
  CSV_INVALID_CLOSING_QUOTE: `a field goes on after its closing quote. ${quoting}`,
  INVALID_OPENING_QUOTE: `there is a quote in the middle of a field. ${quoting}`,
  CSV_MAX_RECORD_SIZE: `the record is longer than ${maxRecordBytes / 2 ** 20} MiB. Is a quote left open?`,
};

/** A header, then one row a record. Fields stay the strings that they are. */
export async function* csvRows(opening: Line[], rest: AsyncIterable<Line>, options: RowOptions): AsyncGenerator<Row> {
  const declared = declaredDelimiter(opening[0]);
  const lines = declared ? opening.slice(1) : opening;
  const dialect = dialectOf(lines, { ...options, delimiter: options.delimiter ?? declared });
  let header: Header | undefined;
  for await (const record of csvRecords(dialect, lines, rest)) {
    const { line, fields } = record;
    if (fields.every((field) => field.trim() === "")) continue;
    if (!header) {
      header = headerOf(line, fields, options.key);
      continue;
    }
    const length = fields.reduce((sum, field) => sum + field.length, 0);
    yield { line, key: fields[header.keyAt] as string, columns: columnsOf(record, header, dialect), length };
  }
  if (!header) throw invalid("The file is empty.");
}

function columnsOf({ line, fields }: CsvRecord, { names }: Header, { delimiters }: Dialect): Row["columns"] {
  if (fields.length !== names.length) {
    const hint = delimiters.length > 1 ? ". Quote the field, or name the file's delimiter with --delimiter" : "";
    throw faultAt(line, `it has ${counted(fields.length, "field")}, but the header has ${names.length}${hint}`);
  }
  if (names.length > 1 && fields.every((field, at) => field.trim() === names[at]))
    throw faultAt(line, "the header is repeated here");
  const unnamed = fields.findIndex((field, at) => names[at] === "" && field.trim() !== "");
  if (unnamed >= 0)
    throw faultAt(
      line,
      `field ${unnamed + 1} holds ${quote(fields[unnamed] as string)}, but has no name in the header`,
    );
  return names.map((name, at) => [name, fields[at]] as const).filter(([name]) => name !== "");
}

/** We count lines ourselves, since the parser counts a CRLF between quotes as two. */
async function* csvRecords(dialect: Dialect, lines: Line[], rest: AsyncIterable<Line>): AsyncGenerator<CsvRecord> {
  let line = lines[0]?.number ?? 1;
  const records: CsvRecord[] = [];
  // Whatever turned the file's line breaks into CRLF did so between quotes too.
  const ownBreak = /\r\n?$/.exec(lines[0]?.text ?? "")?.[0];
  const parser = parse({
    ...parserOptions(dialect),
    on_record(fields: string[]) {
      records.push({ line, fields: ownBreak ? fields.map((field) => field.replaceAll(ownBreak, "\n")) : fields });
      line += fields.reduce((count, field) => count + (field.match(/\r\n?|\n/g)?.length ?? 0), 1);
      return null;
    },
  }).on("error", ignore);
  async function* parsed(text: string, isLast: boolean): AsyncGenerator<CsvRecord> {
    const error = await feed(parser, text, isLast);
    // A fault in these lies before the parser's own.
    yield* records.splice(0);
    if (error) throw error instanceof CsvError ? faultAt(line, causes[error.code] ?? error.message) : error;
  }
  let chunk = lines.map(({ text }) => text).join("");
  for await (const { text } of rest) {
    chunk += text;
    if (chunk.length < chunkLength) continue;
    yield* parsed(chunk, false);
    chunk = "";
  }
  yield* parsed(chunk, true);
}

function feed(parser: Parser, text: string, isLast: boolean): Promise<unknown> {
  return new Promise((resolve) => (isLast ? parser.end(text, resolve as () => void) : parser.write(text, resolve)));
}
