import { type Cell, cellAt } from "../encoding/cell.js";
import { computedEntryTable, keysCell, type StoredIndex } from "../encoding/index-cells.js";
import { searchKeys } from "../entries/computed.js";
import { isOnLoan, matching, register } from "../entries/registry.js";
import { type CellSource, readValue, withOwn, writeOf } from "../entries/row-keys.js";
import type { ColumnOf, ScanOptions, Table, Transaction } from "../index.js";
import { DuplicateKeyError, PercolatorError, table } from "../index.js";
import type { Draft } from "../transaction/draft.js";
import { Reads } from "../transaction/reads.js";
import { capture } from "./capture.js";

export interface IndexDefinition<Value> {
  /** The key or keys to find the value by. `undefined` and `null` leave it out of this index. */
  readonly key: (value: Value) => string | readonly string[] | undefined | null;
  /** Whether a key may belong to one row only. */
  readonly unique?: boolean;
}

/** A column whose indexes are kept in the writer's own transaction. Every put must go through this. */
export interface IndexedColumn<Value, Index extends string> {
  /** Writes the value and its index entries, or throws and writes none of them. */
  set(tx: Transaction, row: string, value: Value): Promise<void>;
  delete(tx: Transaction, row: string): Promise<void>;
  /** The first row that has the key: with a unique index, the only one. */
  find(reads: Reads, index: Index, key: string): Promise<string | undefined>;
  /** Every row that has the key, in order. */
  findAll(reads: Reads, index: Index, key: string): AsyncIterableIterator<string>;
  /** Entries by key, then row. Bounds are on the key. */
  scan(reads: Reads, index: Index, options?: ScanOptions): AsyncIterableIterator<{ key: string; row: string }>;
}

interface Index<Value> extends IndexDefinition<Value> {
  readonly name: string;
  /** The row is the key, and the value is the indexed row. */
  readonly entries: Table<Record<string, string>>;
}

/** All claims to a unique key write this one column, so that they conflict even under snapshot isolation. */
const uniqueColumn = "";

/** Defines unique and secondary indexes on one column. Each is a table named `table.column.index`. */
export function indexedColumn<Columns extends object, Column extends ColumnOf<Columns>, Name extends string>(
  base: Table<Columns>,
  column: Column,
  definitions: Record<Name, IndexDefinition<Exclude<Columns[Column], undefined>>>,
): IndexedColumn<Exclude<Columns[Column], undefined>, Name> {
  type Value = Exclude<Columns[Column], undefined>;
  const storedName = (name: string) => ({ table: base.name, name: `${column}.${name}` });
  const indexes = Object.entries<IndexDefinition<Value>>(definitions).map(([name, definition]): Index<Value> => {
    return { ...definition, name, entries: table(computedEntryTable(storedName(name))) };
  });
  const named = (name: string): Index<Value> => {
    const index = indexes.find((each) => each.name === name);
    if (index) return index;
    throw new PercolatorError("INVALID_ARGUMENT", `Column "${column}" of "${base.name}" has no index "${name}".`);
  };
  /** The catalogue tells all other writers that the column has keys which they cannot compute. */
  const registered = async (tx: Transaction, { name, unique = false }: Index<Value>): Promise<StoredIndex> => {
    const { session, calls } = Reads.sourceOf(tx);
    const definition = { ...storedName(name), columns: [column], unique };
    const known = matching(session.client.control.latest, definition, true);
    return known?.sinceTs && !isOnLoan(known, definition)
      ? known
      : calls.count(register(session, definition, "computed"));
  };
  const change = (tx: Transaction, row: string, write: () => void): Promise<void> =>
    tx.savepoint(async () => {
      write();
      const draft = Reads.sourceOf(tx) as Draft;
      const cell = cellAt(base.name, row, column);
      const own = draft.buffer.get(cell);
      // Read back, since a validator may have changed the value.
      const after = (await tx.get(base, row, column)) as Value | undefined;
      const stored: StoredIndex[] = [];
      for (const index of indexes) stored.push(await registered(tx, index));
      const plans = indexes.map((index, at) => planEntries(tx, index, stored[at] as StoredIndex, cell, after));
      // A failed read that was left behind would count as not awaited.
      await Promise.allSettled(plans);
      for (const apply of await Promise.all(plans)) apply();
      // A plain write that came meanwhile must follow the lists of keys, or it would pass for the recipe's own.
      const last = draft.buffer.get(cell);
      if (last && last !== own) draft.writeAll([last], last.expiry);
    });
  /** The entries of a row that was deleted without the recipe stay until the commit. */
  const isDeleted = (reads: Reads, row: string): boolean => {
    const own = Reads.sourceOf(reads).buffer?.seen(cellAt(base.name, row, column));
    return own !== undefined && own.value === undefined;
  };
  async function* findAll(reads: Reads, index: string, key: string): AsyncGenerator<string, undefined> {
    for await (const { value } of reads.scanRow(named(index).entries, key)) if (!isDeleted(reads, value)) yield value;
  }

  return {
    set(tx, row, value, options?: unknown) {
      if (options !== undefined)
        throw new PercolatorError(
          "INVALID_ARGUMENT",
          "An indexedColumn's set takes no options. For ttlMs, declare an index.",
        );
      const write = capture(tx, base, row, column, value);
      return change(tx, row, () => write(column));
    },
    delete: (tx, row) => change(tx, row, () => tx.delete(base, row, column)),
    async find(reads, index, key) {
      const { entries, unique } = named(index);
      const first = unique
        ? await reads.get(entries, key, uniqueColumn)
        : (await reads.scanRow(entries, key, { limit: 1 }).next()).value?.value;
      return first !== undefined && isDeleted(reads, first) ? (await findAll(reads, index, key).next()).value : first;
    },
    findAll,
    async *scan(reads, index, options = {}) {
      for (let passed = 0, given = 0, more = true; more; ) {
        const limit = options.limit === undefined ? undefined : options.limit + passed - given;
        let seen = 0;
        for await (const { row, value } of reads.scan(named(index).entries, { ...options, limit })) {
          if (++seen <= passed || isDeleted(reads, value)) continue;
          given++;
          yield { key: row, row: value };
        }
        // Entries that were left out must not count towards the limit.
        more = seen === limit && given < (options.limit ?? 0);
        passed = seen;
      }
    },
  };
}

function keysOf<Value>(index: Index<Value>, value: Value | undefined): string[] {
  return value === undefined ? [] : [...new Set([index.key(value) ?? []].flat())];
}

/** Goes by the stored entries, so that writing a row again fills in an index that was added after it. */
async function planEntries<Value>(
  tx: Transaction,
  index: Index<Value>,
  stored: StoredIndex,
  cell: Cell,
  after: Value | undefined,
): Promise<() => void> {
  const draft = Reads.sourceOf(tx) as Draft;
  const { row } = cell;
  const column = index.unique ? uniqueColumn : row;
  const wanted = new Set(keysOf(index, after));
  const keys = [...new Set([...wanted, ...(await draft.calls.count(heldKeys(draft, index, stored, cell)))])];
  const found = await Promise.all(keys.map(async (key) => ({ key, holder: await tx.get(index.entries, key, column) })));
  for (const { key, holder = row } of found) {
    if (!wanted.has(key) || holder === row) continue;
    // A row that this transaction has deleted gives up its keys only at the commit.
    const { value } = await draft.calls.count(ownSource(draft).read(cellAt(cell.table, holder, cell.column)));
    if (value) throw new DuplicateKeyError(index.name, key, holder);
  }
  // The delete of a very wide row goes to the store first, and takes the stored entries with it.
  const isCleared = draft.buffer.hidesStored(cell);
  return () => {
    for (const { key, holder } of found) {
      if (wanted.has(key) && (holder !== row || isCleared)) tx.set(index.entries, key, column, row);
      if (!wanted.has(key) && holder === row) tx.delete(index.entries, key, column);
    }
    draft.upkeep.use(stored);
    draft.writeAll([writeOf(keysCell(stored, row), after === undefined ? undefined : [...wanted])]);
  };
}

/** A row from release 0.1.1 or from a backup has no list of its keys. */
async function heldKeys<Value>(draft: Draft, index: Index<Value>, stored: StoredIndex, cell: Cell): Promise<string[]> {
  const listed = await readValue<string[]>(ownSource(draft), keysCell(stored, cell.row));
  if (listed) return listed;
  const before = await readValue<Value>(draft.view, cell);
  try {
    const keys = keysOf(index, before);
    if (keys.every((key) => typeof key === "string")) return keys;
  } catch {
    // The old value has a shape that today's function does not take.
  }
  return (await searchKeys(draft, stored, new Set([cell.row]))).get(cell.row) ?? [];
}

function ownSource({ view, buffer }: Draft): CellSource {
  return withOwn(view, (cell) => buffer.seen(cell));
}
