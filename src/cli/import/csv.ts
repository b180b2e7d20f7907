import { faultAt, type Line, wholeLines } from "../../admin/lines.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { counted } from "../output.js";
import { type Dialect, declaredDelimiter, dialectOf } from "./csv-dialect.js";
import { type Header, headerOf, titleHint } from "./csv-header.js";
import { type CsvRecord, csvRecords } from "./csv-records.js";
import { readOpening } from "./opening.js";
import { maxRecordBytes, type Row, type RowOptions } from "./row.js";

/** A header, then one row a record. Fields stay the strings that they are. */
export async function* csvRows(parts: AsyncIterable<Line>, options: RowOptions): AsyncGenerator<Row> {
  const { opening, all } = await readOpening(wholeLines(parts, maxRecordBytes), ({ text }) => text.trim() !== "");
  const declared = opening[0] && declaredDelimiter(opening[0]);
  const lines = declared ? opening.slice(1) : opening;
  if (!lines[0]) throw invalid("The file is empty.");
  const dialect = dialectOf(lines, { ...options, delimiter: options.delimiter ?? declared });
  let header: Header | undefined;
  for await (const record of csvRecords(all, lines[0].number, dialect)) {
    if (record.fields.every((field) => field.trim() === "")) continue;
    if (header) yield rowOf(record, header, dialect);
    else header = headerOf(record, options.keys);
  }
  if (!header) throw invalid("The file is empty.");
}

function rowOf(record: CsvRecord, header: Header, dialect: Dialect): Row {
  const { line, fields } = record;
  const { names, minFields, keysAt } = header;
  if (fields.length < minFields || fields.length > names.length) throw widthFault(record, header, dialect);
  if (names.length > 1 && fields.every((field, at) => field.trim() === names[at]))
    throw faultAt(line, "the header is repeated here");
  const unnamed = fields.findIndex((field, at) => names[at] === "" && field.trim() !== "");
  if (unnamed >= 0) {
    const fault = `field ${unnamed + 1} holds ${quote(fields[unnamed] as string)}, but has no name in the header`;
    throw faultAt(line, keysAt.length > 0 ? fault : `${fault}. ${titleHint(header.line)}`);
  }
  return {
    line,
    key: keysAt.map((at) => fields[at] as string),
    columns: names.map((name, at) => [name, fields[at]] as const).filter(([name]) => name !== ""),
    length: fields.reduce((sum, field) => sum + field.length, 0),
  };
}

/** An empty field too many is refused as well: a delimiter that should have been quoted looks the same. */
function widthFault({ line, fields }: CsvRecord, header: Header, { delimiters }: Dialect): Error {
  const isLong = fields.length > header.names.length;
  const width = isLong ? header.names.length : header.minFields;
  const sentences = [`it has ${counted(fields.length, "field")}, but the header has ${width}`];
  if (delimiters.length > 1) sentences.push("Quote the field, or name the file's delimiter with --delimiter");
  if (isLong && fields.at(-1) === "") sentences.push("If the rows end in a delimiter, end the header in one too");
  if (isLong && header.keysAt.length === 0) sentences.push(titleHint(header.line));
  return faultAt(line, sentences.join(". "));
}
