// biome-ignore-all lint/suspicious/noControlCharactersInRegex: the lowest two characters are what gets escaped.
const needsRecoding = /[\x00\x01\ud800-\uffff]/;
const recodable = /[\x00\x01\ud800-\uffff]/g;

/**
 * Recodes text so that JavaScript's `<` orders it by its UTF-8 bytes. The result holds no NUL,
 * so parts joined by NUL order as tuples.
 */
export function sortable(text: string): string {
  return needsRecoding.test(text) ? text.replace(recodable, recode) : text;
}

function recode(unit: string): string {
  const code = unit.charCodeAt(0);
  if (code <= 1) return String.fromCharCode(1, code + 1);
  // Surrogates stand for the highest code points, but UTF-16 puts them below U+E000.
  return String.fromCharCode(code >= 0xe000 ? code - 0x800 : code + 0x2000);
}

/** Compares by UTF-8 bytes. */
export function compareText(a: string, b: string): number {
  return a === b ? 0 : sortable(a) < sortable(b) ? -1 : 1;
}

/** The least string above `text`. */
export function successor(text: string): string {
  return `${text}\0`;
}

/** The least string above all that start with `prefix`, if there is one. */
export function prefixEnd(prefix: string): string | undefined {
  const points = Array.from(prefix, (character) => character.codePointAt(0) ?? 0);
  while (points.at(-1) === 0x10ffff) points.pop();
  const last = points.pop();
  if (last === undefined) return undefined;
  return String.fromCodePoint(...points, last === 0xd7ff ? 0xe000 : last + 1);
}
