import { faultAt, readLineParts, type TextSource } from "../../admin/lines.js";
import { quote } from "../../encoding/cell.js";
import { csvRows } from "./csv.js";
import { jsonRows } from "./json.js";
import { readOpening, textOf } from "./opening.js";
import { lineOf, type Row, type RowOptions } from "./row.js";
import { nameOfKey } from "./row-names.js";
import { SeenKeys } from "./seen-keys.js";

/** A CSV header may start with a name in brackets. */
const jsonStart = /^\s*(\{|\[([\s{["\]]|-?[\d.]+,|$))/;

/** Streams the rows of CSV or JSON, and throws at the first fault. */
export async function* readRows(source: TextSource, options: RowOptions): AsyncGenerator<Row> {
  const parts = readLineParts(source, options.encoding);
  try {
    const { opening, all } = await readOpening(parts, ({ number }) => number > (options.skipLines ?? 0));
    const seen = new SeenKeys();
    for await (const row of jsonStart.test(textOf(opening)) ? jsonRows(all, options) : csvRows(all, options)) {
      if (options.keys.length > 0) checkKey(row, options.keys, seen);
      yield row;
    }
  } finally {
    await parts.return(undefined);
  }
}

function checkKey(row: Row, keys: readonly string[], seen: SeenKeys): void {
  const blank = keys.find((_, at) => row.key[at]?.trim() === "");
  if (blank !== undefined) throw faultAt(lineOf(row), `the key ${quote(blank)} is missing: it is empty`);
  const first = seen.add(nameOfKey(row.key), row.item ?? row.line);
  if (!first) return;
  const fault = `the key ${row.key.map(quote).join(", ")} is repeated: ${row.item ? "item" : "line"} ${first} has it too`;
  throw faultAt(lineOf(row), `${fault}. If it takes more columns to tell rows apart, give --key for each`);
}
