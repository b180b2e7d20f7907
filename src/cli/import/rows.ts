import { faultAt, type Line, readLines, type TextSource } from "../../admin/lines.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { csvRows } from "./csv.js";
import { jsonRows } from "./json-lines.js";
import { maxRecordBytes, type Row, type RowOptions } from "./row.js";
import { SeenKeys } from "./seen-keys.js";

/** The format and a CSV file's header are looked for in this much of the text. */
const openingLength = 256 * 1024;

/** Streams the rows of CSV or JSON Lines, and throws at the first fault. */
export async function* readRows(source: TextSource, options: RowOptions): AsyncGenerator<Row> {
  const lines = readLines(source, maxRecordBytes);
  try {
    const opening = await readOpening(lines, options.skipLines ?? 0);
    const [first] = opening;
    if (!first) throw invalid("The file is empty.");
    const isJson = /^\s*(\{|\[\s*(\{|$))/.test(first.text);
    const seen = new SeenKeys();
    for await (const row of isJson ? jsonRows(joined(opening, lines), options) : csvRows(opening, lines, options)) {
      if (row.key.trim() === "") throw faultAt(row.line, `the key ${quote(options.key)} is missing: it is empty`);
      const firstLine = seen.add(row.key, row.line);
      if (firstLine) throw faultAt(row.line, `the key ${quote(row.key)} is repeated: line ${firstLine} has it too`);
      yield row;
    }
  } finally {
    await lines.return(undefined);
  }
}

/** The first lines, from the first that is neither skipped nor blank. */
async function readOpening(lines: AsyncIterator<Line>, skipLines: number): Promise<Line[]> {
  const opening: Line[] = [];
  for (let length = 0; length < openingLength; ) {
    const { done, value: line } = await lines.next();
    if (done) break;
    if (line.number <= skipLines || (length === 0 && line.text.trim() === "")) continue;
    opening.push(line);
    length += line.text.length;
  }
  return opening;
}

async function* joined(opening: Line[], rest: AsyncIterable<Line>): AsyncGenerator<Line> {
  yield* opening;
  yield* rest;
}
