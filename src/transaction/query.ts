import { invalid, PercolatorError } from "../base/errors.js";
import { compareText, successor } from "../base/text-order.js";
import { brief, encodePart } from "../encoding/ordered-key.js";
import { formatCursor, parseCursor } from "./cursor.js";
import type { IndexDeclarations, IndexKey } from "./declarations.js";
import { checkOptions, wholeAtLeast } from "./options.js";
import { bounds } from "./range.js";

interface Bounds<Bound> {
  prefix?: Bound | undefined;
  /** Inclusive. */
  start?: Bound | undefined;
  /** Exclusive. */
  end?: Bound | undefined;
  reverse?: boolean | undefined;
  /** Counts rows. Default 100. */
  limit?: number | undefined;
  /** From the page before. */
  cursor?: string | undefined;
}

/** With an index, the bounds are arrays of leading key parts. Without one, they are strings on the row. */
export type ListOptions<Columns = Record<string, unknown>, Indexes = IndexDeclarations> =
  | (Bounds<string> & { index?: undefined })
  | {
      [Name in keyof Indexes & string]: Bounds<IndexKey<Columns, Indexes[Name]>> & { index: Name };
    }[keyof Indexes & string];

/** What a page is to hold. A position is a row or, in an index, a key and then a row. */
export interface Query {
  readonly start: string;
  readonly end: string | undefined;
  readonly reverse: boolean;
  readonly limit: number;
  cursorAfter(position: string): string;
}

export type AnyListOptions = Bounds<unknown> & { index?: string | undefined };

/** `parts` is the number of columns of the index, if there is one. */
export function queryOf(table: string, options: AnyListOptions, parts: number | undefined, maxKeyBytes: number): Query {
  checkOptions(options, ["index", "prefix", "start", "end", "reverse", "limit", "cursor"]);
  const text = (name: "prefix" | "start" | "end"): string | undefined => {
    const bound = options[name];
    return bound === undefined || parts === undefined ? (bound as string) : keyBound(name, bound, parts, maxKeyBytes);
  };
  const range = bounds({ prefix: text("prefix"), start: text("start"), end: text("end"), reverse: options.reverse });
  const { reverse } = range;
  let { start, end } = range;
  const name = [table, options.index, start, end, reverse];
  if (options.cursor !== undefined) {
    const isInBounds = (at: string): boolean =>
      compareText(start, at) <= 0 && (end === undefined || compareText(at, end) < 0);
    const position = parseCursor(name, options.cursor, isInBounds);
    if (reverse) end = position;
    else start = successor(position);
  }
  const limit = wholeAtLeast("limit", options.limit ?? 100, 1);
  return { start, end, reverse, limit, cursorAfter: (position) => formatCursor(name, position) };
}

function keyBound(name: string, bound: unknown, parts: number, maxKeyBytes: number): string {
  if (!Array.isArray(bound) || bound.length > parts)
    throw invalid(`With this index, the ${name} must be an array of up to ${parts} key parts, not ${brief(bound)}.`);
  const text = Array.from(bound, (part) => encodePart(part, () => `The ${name}`)).join("");
  const bytes = Buffer.byteLength(text);
  if (bytes <= maxKeyBytes) return text;
  throw new PercolatorError("LIMIT_EXCEEDED", `The ${name} takes ${bytes} bytes; this store allows ${maxKeyBytes}.`);
}
