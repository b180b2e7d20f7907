import type { Listing } from "./index-programs.js";

type Row = Record<string, unknown>;

export const indexes = {
  byA: { columns: ["a"], unique: false },
  byBA: { columns: ["b", "a"], unique: false },
  byU: { columns: ["u"], unique: true },
};

const typeOrder = (part: unknown) =>
  part === null ? 0 : part instanceof Date ? 4 : ["", "boolean", "number", "bigint", "", "string"].indexOf(typeof part);

function comparePart(a, b): number {
  if (typeOrder(a) !== typeOrder(b)) return typeOrder(a) - typeOrder(b);
  return typeof a === "string" ? Buffer.compare(Buffer.from(a), Buffer.from(b)) : Number(a > b) - Number(a < b);
}

/** By as many parts as `bound` has. */
function compareParts(parts: unknown[], bound: unknown[]) {
  return bound.map((part, at) => comparePart(parts[at], part)).find((order) => order !== 0) ?? 0;
}

function entriesOf(rows: Map<string, Row>, columns: string[]) {
  const distinct = (value: unknown) =>
    [value ?? (value === null ? [null] : [])]
      .flat()
      .filter((part, at, all) => all.findIndex((other) => comparePart(part, other) === 0) === at);
  return [...rows]
    .flatMap(([row, value]) =>
      columns
        .reduce<unknown[][]>((keys, column) => keys.flatMap((k) => distinct(value[column]).map((p) => [...k, p])), [[]])
        .map((key) => ({ parts: [...key, row], hit: { row, value } })),
    )
    .sort((a, b) => compareParts(a.parts, b.parts));
}

/** All the hits of a query, worked out afresh from plain rows. */
export function hitsOf(rows: Map<string, Row>, { index, prefix, start, end, reverse }: Listing) {
  const order = (parts: unknown[], bound: unknown) => compareParts(parts, index ? (bound as unknown[]) : [bound]);
  const hasPrefix = ({ parts, hit }) => (index ? order(parts, prefix) === 0 : hit.row.startsWith(prefix));
  const hits = entriesOf(rows, index ? indexes[index].columns : [])
    .filter((entry) => prefix === undefined || hasPrefix(entry))
    .filter(
      ({ parts }) => (start === undefined || order(parts, start) >= 0) && (end === undefined || order(parts, end) < 0),
    )
    .map(({ hit }) => hit);
  return reverse ? hits.reverse() : hits;
}

export function hasDuplicate(rows: Map<string, Row>) {
  const keys = entriesOf(rows, indexes.byU.columns).map(({ parts }) => parts.slice(0, -1));
  return keys.some((key, at) => at > 0 && compareParts(key, keys[at - 1]) === 0);
}
