import { invalid } from "../base/errors.js";
import type { Mutation } from "../commit/work.js";
import { type Cell, cellAt, describeCell, headRow } from "../encoding/cell.js";
import { covers, entryCell, entryTable, keysCell, type StoredIndex } from "../encoding/index-cells.js";
import { decodeValue } from "../encoding/value.js";
import type { Session } from "../io/session.js";
import { viewPages } from "../read/pages.js";
import type { Source } from "../read/view.js";
import { type CellSource, readValue, writeOf } from "./row-keys.js";

/** A transaction's write. `order` rises with each. */
export interface OrderedWrite extends Mutation {
  readonly order: number;
}

/** A transaction's snapshot, and the writes that are about to go to the store. */
export interface Step {
  readonly session: Session;
  readonly view: Source;
  readonly own: (cell: Cell) => OrderedWrite | undefined;
  /** The two together. */
  readonly source: CellSource;
}

/**
 * For writes to the column of a computed index. The recipe's own are followed by the row's list of keys. Of the others,
 * a delete gives up the keys on that list, and a put is refused, since only the recipe can tell its keys.
 */
export async function releaseComputed(
  step: Step,
  index: StoredIndex,
  all: readonly StoredIndex[],
  rows: Iterable<string>,
): Promise<Mutation[]> {
  const { view, own, source } = step;
  const unlisted = new Set<string>();
  const release = async (row: string, keys: readonly string[]): Promise<Mutation[]> => {
    const entries = keys.map((key) => entryCell(index, key, row));
    const holders = await Promise.all(entries.map((entry) => readValue(source, entry)));
    return entries.filter((_, at) => holders[at] === row).map((entry) => writeOf(entry, undefined));
  };
  const writesFor = async (row: string): Promise<Mutation[]> => {
    const { cell, value, order } = own(cellAt(index.table, row, index.columns[0] as string)) as OrderedWrite;
    const isKept = (each: StoredIndex): boolean => (own(keysCell(each, row))?.order ?? 0) > order;
    // A program that has yet to hear of one of the column's indexes may go on writing.
    if (value && !all.some((each) => each.state === "computed" && covers(each, cell) && isKept(each)))
      throw plainWrite(index, cell);
    if (value || isKept(index)) return [];
    const keys = await readValue<string[]>(source, keysCell(index, row));
    if (!keys && (await view.read(cell)).value) unlisted.add(row);
    return [writeOf(keysCell(index, row), undefined), ...(await release(row, keys ?? []))];
  };
  const writes = await Promise.all(Array.from(rows, writesFor));
  const found = await searchKeys(step, index, unlisted);
  return [...writes, ...(await Promise.all(Array.from(found, ([row, keys]) => release(row, keys))))].flat();
}

/** Reads the whole index, for rows that have no list of keys: those from release 0.1.1, or from a backup. */
export async function searchKeys(
  { session, view }: Pick<Step, "session" | "view">,
  index: StoredIndex,
  rows: ReadonlySet<string>,
) {
  const keys = new Map<string, string[]>(Array.from(rows, (row) => [row, []]));
  if (rows.size === 0) return keys;
  for await (const cells of viewPages(session, view, headRow(entryTable(index), "")))
    for (const { cell, value } of cells) keys.get(decodeValue(value as Uint8Array) as string)?.push(cell.row);
  return keys;
}

function plainWrite({ name }: StoredIndex, cell: Cell): Error {
  const fault = `The ${describeCell(cell)} has an index whose keys only its indexedColumn can compute`;
  return invalid(`${fault}. Write it through that, or call db.dropIndex(table, ${JSON.stringify(name)}) first.`);
}
