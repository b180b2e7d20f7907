import { atLine, faultAt, type Line } from "../../admin/lines.js";
import { isJsonObject } from "../../admin/value-json.js";
import { invalid } from "../../base/errors.js";
import { quote } from "../../encoding/cell.js";
import { parseExactJson } from "../exact-json.js";
import { insteadOfKey, type Row, type RowOptions } from "./row.js";

const form = "Each line must hold one whole JSON object";

/** One object a line, each property a column. */
export async function* jsonRows(lines: AsyncIterable<Line>, { key }: RowOptions): AsyncGenerator<Row> {
  for await (const { number, text } of lines) {
    if (text.trim() !== "") yield rowOf(number, text.trim(), key);
  }
}

function rowOf(line: number, text: string, keyName: string): Row {
  if (text.startsWith("[")) throw faultAt(line, `this is an array. ${form}, as \`jq -c '.[]'\` gives them`);
  let json: unknown;
  try {
    json = parseExactJson(text, ` ${form}.`);
  } catch (error) {
    throw atLine(line, error);
  }
  if (!isJsonObject(json)) throw faultAt(line, `this is not an object. ${form}`);
  if (!Object.hasOwn(json, keyName))
    throw atLine(line, invalid(`the key ${quote(keyName)} is missing. ${insteadOfKey(keyName, Object.keys(json))}`));
  const key = json[keyName];
  if (typeof key !== "string" && !Number.isSafeInteger(key))
    throw faultAt(line, `the key ${quote(keyName)} must be a string or a whole number`);
  return { line, key: String(key), columns: Object.entries(json), length: text.length };
}
