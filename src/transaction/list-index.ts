import { invalid, PercolatorError } from "../base/errors.js";
import { compareText, prefixEnd, successor } from "../base/text-order.js";
import { headRow, quote } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import { describeIndex, entryTable, isWholeAt, type StoredIndex } from "../encoding/index-cells.js";
import { scanWholeRow } from "../encoding/keys.js";
import { leadingParts } from "../encoding/ordered-key.js";
import { decodeValue } from "../encoding/value.js";
import { isAlike, matching, named, readyId } from "../entries/registry.js";
import { keysOf } from "../entries/row-keys.js";
import { includes } from "../entries/upkeep.js";
import { readControl } from "../io/control.js";
import { Wait } from "../io/wait.js";
import type { Scan, ScanRow } from "../store/contract.js";
import type { IndexEntry, OwnEntries, OwnStretch } from "./own-entries.js";
import { type Hit, type Listed, PageReads } from "./page-reads.js";
import { type AnyListOptions, type Query, queryOf } from "./query.js";
import { columnsOf, readRow, type ScanSource, scanCells } from "./scan.js";
import { definitionsOf, type Table } from "./table.js";

/** What a page is read from. Only a transaction has the two calls. */
export interface IndexSource extends ScanSource {
  /** Resolves once the row deletes and flushes so far have ended. */
  afterSteps?(): Promise<void>;
  ownEntries?(index: StoredIndex): OwnEntries;
  /** Where a watch notes them. */
  readonly indexesRead?: Set<IndexRead>;
}

/** An index that a read asked for. It has no id if none of that name was built. */
export type IndexRead = Pick<StoredIndex, "table" | "name"> & { readonly id?: string | undefined };

/** Above every key, since each starts with a letter or digit. */
const afterAllKeys = "~";

/** A page of a table, in the order of an index. Unless it `looksAhead`, a full page never counts as the last. */
export async function listIndex(
  source: IndexSource,
  table: Table<object>,
  options: AnyListOptions,
  looksAhead: boolean,
  wait = new Wait(source.session),
): Promise<Listed & { query: Query }> {
  const { session } = source;
  const earlierSteps = source.afterSteps?.();
  const index = await builtIndex(source, table, options.index as string);
  const query = queryOf(table.name, options, index.columns.length, session.client.maxKeyBytes);
  await earlierSteps;
  const view = new PageReads(source.view);
  const listed = await readPage(source, view, index, query, looksAhead);
  // A scan is followed by a look at the control record, so this is no older than the snapshot.
  const { control } = session.client;
  const isDropped = !includes((control.isWhole ? control.latest : await readCatalogue(source)).indexes, index);
  if (isDropped) {
    wait.lostRace(() => `the ${describeIndex(index)}, which others keep dropping`);
    return listIndex(source, table, options, looksAhead, wait);
  }
  const isWhole = view.pages.every(({ ts }) => isWholeAt(index, ts));
  source.indexesRead?.add(isWhole ? index : { ...index, id: undefined });
  if (isWhole) return { ...listed, query };
  throw new PercolatorError(
    "SNAPSHOT_TOO_OLD",
    `The ${describeIndex(index)} is newer than this snapshot. Start again.`,
  );
}

/** As with a read of a cell, nothing that a watch's function makes of a failure may stand. */
function readCatalogue({ session, indexesRead }: IndexSource): Promise<Control> {
  return readControl(session).catch((error) => {
    if (indexesRead) session.doom(error);
    throw error;
  });
}

async function builtIndex(source: IndexSource, table: Table<object>, name: string): Promise<StoredIndex> {
  const { session, indexesRead } = source;
  if (typeof name !== "string") throw invalid("The name of an index must be a string.");
  const declared = definitionsOf(table).find((each) => each.name === name);
  const known = named(session.client.control.latest, table.name, name);
  if (known?.state === "ready" && (!declared || isAlike(known, declared))) return known;
  const control = await readCatalogue(source);
  const index = named(control, table.name, name);
  if (index?.state === "ready" && (!declared || isAlike(index, declared))) return index;
  indexesRead?.add({ table: table.name, name, id: readyId(index) });
  if (declared) matching(control, declared);
  const what = describeIndex({ table: table.name, name });
  if (index?.state === "computed") throw invalid(`The ${what} belongs to an indexedColumn. Read it through that.`);
  if (index || declared) throw invalid(`The ${what} is not built. Call \`await db.ensureIndexes(table)\` first.`);
  const stored = control.indexes.filter((each) => each.table === table.name);
  const names = new Set([...definitionsOf(table), ...stored].map((each) => quote(each.name)));
  const others = names.size > 0 ? `The table has ${[...names].join(", ")}.` : "The table has no indexes.";
  throw invalid(
    `There is no ${what}. ${others} Declare a new one with the table, and call \`await db.ensureIndexes(table)\`.`,
  );
}

async function readPage(source: IndexSource, view: PageReads, index: StoredIndex, query: Query, looksAhead: boolean) {
  const { reverse, limit } = query;
  let { start, end = afterAllKeys } = query;
  const rows: Hit<unknown>[] = [];
  // It goes round again only for a row that has lost its key: by expiry, or by a write that did not wait for us.
  for (;;) {
    const wanted = limit - rows.length;
    const count = wanted + (looksAhead ? 1 : 0);
    const own = await source.ownEntries?.(index).stretch(source.view, start, end, count, reverse);
    const stored = await storedEntries({ session: source.session, view }, index, { start, end, reverse }, count, own);
    const entries = [...stored, ...(own?.entries ?? [])];
    if (own?.entries.length) entries.sort((a, b) => (reverse ? -1 : 1) * compareText(a.position, b.position));
    const used = entries.slice(0, wanted);
    for (const hit of await Promise.all(used.map((entry) => hitAt(source, index, entry)))) if (hit) rows.push(hit);
    if (entries.length < count) return { rows, last: undefined };
    const { position } = used.at(-1) as IndexEntry;
    if (rows.length === limit) {
      view.endAt(headRow(entryTable(index), storedPart(index, position)), reverse);
      return { rows, last: position };
    }
    if (reverse) end = position;
    else start = successor(position);
  }
}

/** The first `count` entries between two positions, but for those that the transaction's writes replace. */
async function storedEntries(
  source: ScanSource,
  index: StoredIndex,
  { start, end, reverse }: { start: string; end: string; reverse: boolean },
  count: number,
  own: OwnStretch | undefined,
): Promise<IndexEntry[]> {
  const entries: IndexEntry[] = [];
  const range = rangeOf(index, start, end, reverse);
  // A cursor in a unique index leads to its own key again.
  for await (const { cell, value } of scanCells(source, range, true, (found) => found, count + Number(index.unique))) {
    const row = decodeValue(value as Uint8Array) as string;
    const position = index.unique ? cell.row + row : cell.row;
    if (own?.replaces(row) || compareText(position, start) < 0 || compareText(position, end) >= 0) continue;
    if (entries.push({ position, row }) === count) break;
  }
  return entries;
}

function rangeOf(index: StoredIndex, start: string, end: string, reverse: boolean): Scan | ScanRow {
  const keyAt = (row: string): Scan["start"] => ({ row: headRow(entryTable(index), row), column: "" });
  const [low, high] = [storedPart(index, start), storedPart(index, end)];
  const isOneKey = index.unique && leadingParts(low, index.columns.length) === low && end === prefixEnd(low);
  // That asks one shard, where a scan would ask them all.
  if (isOneKey) return scanWholeRow(keyAt(low).row, Infinity);
  const last = keyAt(high === end ? end : successor(high));
  return { kind: "scan", start: keyAt(low), end: last, reverse, limit: Infinity, keysOnly: false };
}

/** The entry of a unique index is stored under its key alone. */
function storedPart({ unique, columns }: StoredIndex, position: string): string {
  return (unique ? leadingParts(position, columns.length) : undefined) ?? position;
}

async function hitAt(source: ScanSource, index: StoredIndex, { position, row }: IndexEntry) {
  const value = columnsOf(await readRow(source, scanWholeRow(headRow(index.table, row), Infinity)));
  const values = index.columns.map((column) => (Object.hasOwn(value, column) ? value[column] : undefined));
  return keysOf(index, row, values).some((key) => key + row === position) ? { row, value } : undefined;
}
