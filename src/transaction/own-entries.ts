import { SortedSet } from "../base/sorted-set.js";
import { sortable } from "../base/text-order.js";
import { type Cell, cellAt } from "../encoding/cell.js";
import { covers, type StoredIndex } from "../encoding/index-cells.js";
import { readKeys, withOwn } from "../entries/row-keys.js";
import type { Source } from "../read/view.js";
import type { WriteBuffer } from "./buffer.js";

/** A row at one of its keys. Entries sort by `position`, which is the key and then the row. */
export interface IndexEntry {
  readonly position: string;
  readonly row: string;
}

/** What a transaction's buffer makes of one stretch of an index. */
export interface OwnStretch {
  readonly entries: IndexEntry[];
  /** Whether the row's entries in the store are out of date. */
  replaces(row: string): boolean;
}

/**
 * The entries that a transaction's buffered writes will have in one index, until its next flush. They stay out of the
 * buffer, since a savepoint may undo their cause, and two rows may share a unique key until the commit.
 */
export class OwnEntries {
  private readonly flushes: number;
  private readonly stale: Set<string>;
  /** Each row's ids, and how many rows were here before it. */
  private readonly rows = new Map<string, { readonly ids: string[]; readonly rank: number }>();
  private readonly ids = new SortedSet();
  private readonly byId = new Map<string, IndexEntry>();
  private updating: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly index: StoredIndex,
    private readonly buffer: WriteBuffer,
    waitingRows: Iterable<string>,
  ) {
    this.flushes = buffer.flushes;
    this.stale = new Set(waitingRows);
    for (const { cell } of buffer.all()) this.changed(cell);
  }

  get isCurrent(): boolean {
    return this.flushes === this.buffer.flushes;
  }

  changed(cell: Cell): void {
    if (covers(this.index, cell)) this.stale.add(cell.row);
  }

  /** The first `limit` entries in [start, end), in the direction given. */
  stretch(view: Source, start: string, end: string, limit: number, reverse: boolean): Promise<OwnStretch> {
    const read = async (): Promise<OwnStretch> => {
      await this.update(view);
      const { size } = this.rows;
      const ids = this.ids.between(sortable(start), sortable(end), limit, reverse);
      const entries = ids.map((id) => this.byId.get(id) as IndexEntry);
      const replaces = (row: string): boolean => {
        if ((this.rows.get(row)?.rank ?? size) >= size) return false;
        // To leave a row out is to read the writes that moved it, which a savepoint may yet undo.
        for (const column of this.index.columns) this.buffer.seen(cellAt(this.index.table, row, column));
        return true;
      };
      return { entries, replaces };
    };
    const reading = this.updating.then(read, read);
    this.updating = reading;
    return reading;
  }

  private async update(view: Source): Promise<void> {
    const source = withOwn(view, (cell) => this.buffer.get(cell));
    const rows = [...this.stale];
    this.stale.clear();
    try {
      const keys = await Promise.all(rows.map((row) => readKeys(source, this.index, row)));
      for (const [at, row] of rows.entries()) this.place(row, keys[at] as string[]);
    } catch (error) {
      for (const row of rows) this.stale.add(row);
      throw error;
    }
  }

  private place(row: string, keys: readonly string[]): void {
    const old = this.rows.get(row);
    for (const id of old?.ids ?? []) {
      this.ids.delete(id);
      this.byId.delete(id);
    }
    const ids = keys.map((key) => {
      const id = sortable(key + row);
      this.ids.add(id);
      this.byId.set(id, { position: key + row, row });
      return id;
    });
    this.rows.set(row, { ids, rank: old?.rank ?? this.rows.size });
  }
}
