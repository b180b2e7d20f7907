import type { ColumnOf, Reads, ScanOptions, Table, Transaction } from "../index.js";
import { PercolatorError, table } from "../index.js";

export interface IndexDefinition<Value> {
  /** The key or keys to find the value by. `undefined` and `null` leave it out of this index. */
  readonly key: (value: Value) => string | readonly string[] | undefined | null;
  /** Whether a key may belong to one row only. */
  readonly unique?: boolean;
}

/** A column whose indexes are kept in the writer's own transaction. All writes to it must go through this. */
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

/** A unique key belongs to another row. Its code is `INVALID_ARGUMENT`. */
export class DuplicateKeyError extends PercolatorError {
  constructor(
    readonly index: string,
    readonly key: string,
    /** The row that has the key. */
    readonly holder: string,
  ) {
    const [quotedIndex, quotedKey, quotedHolder] = [index, key, holder].map((text) => JSON.stringify(text));
    super("INVALID_ARGUMENT", `The key ${quotedKey} of unique index ${quotedIndex} belongs to row ${quotedHolder}.`);
  }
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
  const indexes = Object.entries<IndexDefinition<Value>>(definitions).map(([name, definition]): Index<Value> => {
    return { ...definition, name, entries: table(`${base.name}.${column}.${name}`) };
  });
  const named = (name: string): Index<Value> => {
    const index = indexes.find((each) => each.name === name);
    if (index) return index;
    throw new PercolatorError("INVALID_ARGUMENT", `Column "${column}" of "${base.name}" has no index "${name}".`);
  };
  const change = (tx: Transaction, row: string, write: () => void): Promise<void> =>
    tx.savepoint(async () => {
      const before = (await tx.get(base, row, column)) as Value | undefined;
      write();
      // Read back, since a validator may have changed the value.
      const after = (await tx.get(base, row, column)) as Value | undefined;
      const writes = await Promise.all(indexes.map((index) => planEntries(tx, index, row, before, after)));
      for (const apply of writes) apply();
    });

  return {
    set: (tx, row, value) => change(tx, row, () => tx.set(base, row, column, value)),
    delete: (tx, row) => change(tx, row, () => tx.delete(base, row, column)),
    async find(reads, index, key) {
      const { entries, unique } = named(index);
      if (unique) return reads.get(entries, key, uniqueColumn);
      return (await reads.scanRow(entries, key, { limit: 1 }).next()).value?.value;
    },
    async *findAll(reads, index, key) {
      for await (const { value } of reads.scanRow(named(index).entries, key)) yield value;
    },
    async *scan(reads, index, options) {
      for await (const { row, value } of reads.scan(named(index).entries, options)) yield { key: row, row: value };
    },
  };
}

/** Goes by the stored entries, so that writing a row again fills in an index that was added after it. */
async function planEntries<Value>(
  tx: Transaction,
  index: Index<Value>,
  row: string,
  before: Value | undefined,
  after: Value | undefined,
): Promise<() => void> {
  const keysOf = (value: Value | undefined): string[] => (value === undefined ? [] : [index.key(value) ?? []].flat());
  const column = index.unique ? uniqueColumn : row;
  const wanted = new Set(keysOf(after));
  const keys = [...new Set([...wanted, ...keysOf(before)])];
  const found = await Promise.all(keys.map(async (key) => ({ key, holder: await tx.get(index.entries, key, column) })));
  for (const { key, holder = row } of found) {
    if (wanted.has(key) && holder !== row) throw new DuplicateKeyError(index.name, key, holder);
  }
  return () => {
    for (const { key, holder } of found) {
      if (wanted.has(key) && holder === undefined) tx.set(index.entries, key, column, row);
      if (!wanted.has(key) && holder === row) tx.delete(index.entries, key, column);
    }
  };
}
