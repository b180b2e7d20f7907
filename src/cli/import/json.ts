import { atLine, type Line } from "../../admin/lines.js";
import { isJsonObject } from "../../admin/value-json.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { parseExactJson } from "../exact-json.js";
import { type JsonRecord, jsonRecords } from "./json-records.js";
import { insteadOfKey, lineOf, type Row, type RowOptions } from "./row.js";

/** Each object is a row, and each property a column. */
export async function* jsonRows(parts: AsyncIterable<Line>, { keys }: RowOptions): AsyncGenerator<Row> {
  for await (const record of jsonRecords(parts)) yield rowOf(record, keys);
}

function rowOf(record: JsonRecord, keys: readonly string[]): Row {
  const { line, item, text } = record;
  try {
    const json = parseExactJson(text) as Record<string, unknown>;
    return {
      line,
      item,
      key: keys.map((key) => keyPart(json, key)),
      columns: Object.entries(json),
      length: text.length,
    };
  } catch (error) {
    throw atLine(lineOf(record), error);
  }
}

/** The property of exactly that name, or else the end of a dotted path. */
function keyPart(json: Record<string, unknown>, key: string): string {
  let value: unknown = json;
  let path = "";
  for (const name of Object.hasOwn(json, key) ? [key] : key.split(".")) {
    if (!isJsonObject(value) || !Object.hasOwn(value, name))
      throw invalid(`the key ${quote(key)} is missing. ${insteadOfKey(key, pathsIn(value, path))}`);
    value = value[name];
    path += `${name}.`;
  }
  if (typeof value === "string" || Number.isSafeInteger(value)) return String(value);
  const [inner] = pathsIn(value, path);
  const hint = inner ? ` A path reaches into it, as in --key ${quote(inner)}.` : "";
  throw invalid(`the key ${quote(key)} must be a string or a whole number.${hint}`);
}

function pathsIn(value: unknown, path: string): string[] {
  return isJsonObject(value) ? Object.keys(value).map((name) => path + name) : [];
}
