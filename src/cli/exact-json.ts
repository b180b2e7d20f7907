import { invalid, messageOf } from "../base/errors.js";
import { quote } from "../encoding/cell.js";

/** As `JSON.parse`, but it refuses what that would change silently: a number it must round, or a repeated name. */
export function parseExactJson(text: string, hint = ""): unknown {
  let json: unknown;
  try {
    json = JSON.parse(text);
  } catch (error) {
    throw invalid(`This is not valid JSON (${messageOf(error)}).${hint}`);
  }
  const objects: Set<string>[] = [];
  const tokens = /["{}]|-?\d[\d.eE+-]*/g;
  for (let token = tokens.exec(text); token; token = tokens.exec(text)) {
    if (token[0] === "{") objects.push(new Set());
    else if (token[0] === "}") objects.pop();
    else if (token[0] !== '"') checkNumber(token[0]);
    else {
      tokens.lastIndex = stringEnd(text, token.index);
      if (isName(text, tokens.lastIndex))
        addName(objects.at(-1), JSON.parse(text.slice(token.index, tokens.lastIndex)));
    }
  }
  return json;
}

/** The text is known to be valid JSON. */
function stringEnd(text: string, start: number): number {
  let at = start + 1;
  while (text[at] !== '"') at += text[at] === "\\" ? 2 : 1;
  return at + 1;
}

const colon = /\s*:/y;

function isName(text: string, end: number): boolean {
  colon.lastIndex = end;
  return colon.test(text);
}

function addName(names: Set<string> | undefined, name: string): void {
  if (names?.has(name)) throw invalid(`The name ${quote(name)} comes twice in one object.`);
  names?.add(name);
}

/** Many programs print fractions with all 17 digits of a double, so those that fit one to the last digit pass. */
function checkNumber(literal: string): void {
  const number = Number(literal);
  if (String(number) === literal) return;
  const digits = digitsOf(literal);
  if (Number.isFinite(number)) {
    if (digits === digitsOf(number.toExponential())) return;
    const isFloat = /[.e]/i.test(literal) && digits.length <= 17;
    if (isFloat && digits === digitsOf(number.toExponential(digits.length - 1))) return;
  }
  const shortened = literal.length > 60 ? `${literal.slice(0, 60)}…` : literal;
  throw invalid(`The number ${shortened} would become ${number}. Put it in quotes to keep it as text.`);
}

function digitsOf(literal: string): string {
  return /[1-9](?:\d*[1-9])?/.exec(literal.replace(/e.*|[.-]/gi, ""))?.[0] ?? "";
}
