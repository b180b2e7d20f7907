import { hasCode, ignore, invalid } from "../base/errors.js";
import type { Cell } from "../encoding/cell.js";
import { decodeValue } from "../encoding/value.js";
import type { Scan, ScanRow } from "../store/contract.js";
import type { Calls } from "./calls.js";
import type { IndexDeclarations, IndexKey } from "./declarations.js";
import { type IndexSource, listIndex } from "./list-index.js";
import { listRows } from "./list-rows.js";
import type { Hit } from "./page-reads.js";
import { type AnyListOptions, type ListOptions, queryOf } from "./query.js";
import { rowRange, type ScanOptions, tableRange } from "./range.js";
import { columnsOf, type Found, readRow, scanCells } from "./scan.js";
import { type ColumnOf, checkedCell, type Table, tableName } from "./table.js";

/** One cell of a scan. Testing `column` narrows the type of `value`. */
export type Entry<Columns> = {
  [Column in ColumnOf<Columns>]: { row: string; column: Column; value: Exclude<Columns[Column], undefined> };
}[ColumnOf<Columns>];

/** What `list` gives. */
export interface RowPage<Columns> {
  rows: Hit<Columns>[];
  /** Leads to the next page, in any later transaction. It is safe in a URL, and `undefined` after the last page. */
  cursor: string | undefined;
}

/** @internal */
export interface ReadSource extends IndexSource {
  readonly calls: Calls;
  hasIterator?: boolean;
  checkOpen(): void;
  refused?(error: unknown): void;
}

/** The reads that transactions and snapshots share. Each value that they give is the caller's own copy. */
export abstract class Reads {
  readonly #source: ReadSource;

  /** @internal */
  constructor(source: ReadSource) {
    this.#source = source;
  }

  /** The value, or `undefined` if the cell is absent. Concurrent calls share one round trip. */
  get<Columns extends object, Column extends ColumnOf<Columns>>(
    table: Table<Columns>,
    row: string,
    column: Column,
  ): Promise<Columns[Column] | undefined> {
    const { session, view, buffer, calls } = this.#source;
    try {
      this.#source.checkOpen();
      const cell = this.cell(table, row, column);
      const own = buffer?.seen(cell);
      if (own) return Promise.resolve(valueIn<Columns[Column]>(own));
      return calls.track(session.telemetry.time("read", view.read(cell)), valueIn<Columns[Column]>);
    } catch (error) {
      return refusal(error, this.#source.calls);
    }
  }

  /** An object of the row's columns, or `undefined` if it has none. */
  getRow<Columns extends object>(table: Table<Columns>, row: string): Promise<Partial<Columns> | undefined> {
    const source = this.#source;
    return this.call(async () => {
      const range = rowRange(table, row, {}, source.session.client.maxKeyBytes);
      const cells = await readRow(source, range);
      return cells.length > 0 ? (columnsOf(cells) as Partial<Columns>) : undefined;
    });
  }

  /** A page of whole rows, in the order of their names or of an index. */
  list<Columns extends object, Indexes extends IndexDeclarations>(
    table: Table<Columns, Indexes>,
    options: NoInfer<ListOptions<Columns, Indexes>> = {},
  ): Promise<RowPage<Columns>> {
    const source = this.#source;
    const given = options as AnyListOptions;
    const byRow = async () => {
      const query = queryOf(tableName(table), given, undefined, source.session.client.maxKeyBytes);
      return { query, ...(await listRows(source, table, query)) };
    };
    return this.call(async () => {
      const { rows, last, query } = await (given?.index === undefined
        ? byRow()
        : listIndex(source, table, given, true));
      return { rows: rows as Hit<Columns>[], cursor: last === undefined ? last : query.cursorAfter(last) };
    });
  }

  /** The first row whose key in the index starts with these parts, or `undefined`. */
  find<Columns extends object, Indexes extends IndexDeclarations, Name extends keyof Indexes & string>(
    table: Table<Columns, Indexes>,
    index: Name,
    key: NoInfer<IndexKey<Columns, Indexes[Name]>>,
  ): Promise<Hit<Columns> | undefined> {
    return this.call(async () => {
      // With no parts it would give the first row of all, which a lookup by a missing value must never do.
      if (!Array.isArray(key) || key.length === 0) throw invalid('find takes an array of key parts, such as ["wang"].');
      const { rows } = await listIndex(this.#source, table, { index, prefix: key, limit: 1 }, false);
      return rows[0] as Hit<Columns> | undefined;
    });
  }

  /** @internal */
  static sourceOf(reads: Reads): ReadSource {
    return reads.#source;
  }

  /** Streams cells by row, then column. A transaction's own writes show as they are when the scan reaches them. */
  scan<Columns extends object>(
    table: Table<Columns>,
    options: ScanOptions = {},
  ): AsyncIterableIterator<Entry<Columns>> {
    return this.#entries(() => tableRange(table, options, this.#source.session.client.maxKeyBytes));
  }

  /** As `scan`, within one row. Bounds are on the column. */
  scanRow<Columns extends object>(
    table: Table<Columns>,
    row: string,
    options: ScanOptions = {},
  ): AsyncIterableIterator<Entry<Columns>> {
    return this.#entries(() => rowRange(table, row, options, this.#source.session.client.maxKeyBytes));
  }

  /** @internal */
  protected cell(table: Table<object>, row: string, column: string): Cell {
    return checkedCell(table, row, column, this.#source.session.client.maxKeyBytes);
  }

  /**
   * Makes every failure a rejection, and counts the call until it ends.
   * @internal
   */
  protected call<T>(start: () => Promise<T>): Promise<T> {
    try {
      this.#source.checkOpen();
      return this.#source.calls.count(start());
    } catch (error) {
      return refusal(error, this.#source.calls);
    }
  }

  #entries<Columns>(checkedRange: () => Scan | ScanRow): AsyncIterableIterator<Entry<Columns>> {
    this.#source.hasIterator = true;
    try {
      // A snapshot or manual transaction ends once nothing refers to it, so each of its scans does, by this `this`.
      return scanCells(this.#source, checkedRange(), true, (found) => this.#entry(found));
    } catch (error) {
      this.#source.refused?.(error);
      throw error;
    }
  }

  #entry<Columns>({ cell, value }: Found): Entry<Columns> {
    return { row: cell.row, column: cell.column, value: decoded(value) } as Entry<Columns>;
  }
}

/** @internal */
export function decoded<Value>(bytes: Uint8Array | undefined): Value | undefined {
  return bytes && (decodeValue(bytes) as Value);
}

/** The caller's own mistake stays loud even if it is not awaited, since it may stand for a lost write. */
function refusal(error: unknown, calls: Calls): Promise<never> {
  const refused = Promise.reject(error);
  if (hasCode(error, "INVALID_ARGUMENT", "LIMIT_EXCEEDED")) return calls.count(refused).then();
  refused.catch(ignore);
  return refused;
}

function valueIn<Value>({ value }: { readonly value: Uint8Array | undefined }): Value | undefined {
  return decoded(value);
}
