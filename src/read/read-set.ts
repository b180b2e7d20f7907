import { successor } from "../base/text-order.js";
import { conflict } from "../contention/conflict.js";
import { type Cell, cellOfKey } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { readHead, readHeads, type StoredHead } from "../io/heads.js";
import { changedSince, type Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { compareKeys, keyRange, scanAfter, scanThrough } from "../store/key-range.js";
import type { Reader } from "./reader.js";

const rangesAtOnce = 32;

class Read {
  constructor(readonly cell: Cell) {}
}

/** What a transaction has read. When it grows too large it is widened to one range a table, so it never forgets. */
export class ReadSet {
  private readonly cells = new CellMap<Read>();
  private ranges: (Scan | ScanRow)[] = [];

  constructor(private readonly maxEntries: number) {}

  get isEmpty(): boolean {
    return this.cells.size === 0 && this.ranges.length === 0;
  }

  addCell(cell: Cell): void {
    this.cells.set(new Read(cell));
    this.bound();
  }

  /** The part of `scan` that one page covered: up to `edge`, or all of it. */
  addPage(scan: Scan | ScanRow, edge: Key | undefined): void {
    this.ranges.push(edge ? scanThrough(scan, edge) : scan);
    this.bound();
  }

  /**
   * Throws `CONFLICT` if anything that was read has a write newer than `snapshotTs`, or may get one at or below the
   * reader's timestamp. Cells that `isSafe` are left out.
   */
  async validate(reader: Reader, snapshotTs: Timestamp, isSafe?: (cell: Cell) => boolean): Promise<void> {
    const { session } = reader;
    const limit = session.client.tuning.pageRecords;
    const check = async (stored: StoredHead): Promise<void> => {
      const { cell, head } = await reader.settled(stored);
      if (changedSince(head, snapshotTs)) throw conflict(cell, "changed after this transaction read it");
    };
    const checkRange = async (range: Scan | ScanRow): Promise<void> => {
      for (let scan = { ...range, limit }; ; ) {
        const { heads, edge } = await readHeads(session, scan);
        await Promise.all(heads.map(check));
        if (!edge) return;
        scan = scanAfter(scan, edge);
      }
    };
    const cells = this.cells.values().filter(({ cell }) => !isSafe?.(cell));
    const ranges = [...this.ranges];
    while (cells.length > 0 || ranges.length > 0) {
      const someCells = cells.splice(-limit).map(({ cell }) => readHead(session, cell).then(check));
      await Promise.all([...someCells, ...ranges.splice(-rangesAtOnce).map(checkRange)]);
    }
    // A cell that was deleted and then collected leaves nothing to find.
    await session.checkSafePoint(snapshotTs, () => "check what this transaction read");
  }

  private bound(): void {
    if (this.cells.size + this.ranges.length <= this.maxEntries) return;
    const byTable = new Map<string, Scan>();
    const cover = ({ start, end }: { start: Key; end: Key }): void => {
      const { table } = cellOfKey(start);
      const known = byTable.get(table) ?? { kind: "scan", start, end, reverse: false, limit: 1, keysOnly: false };
      byTable.set(table, {
        ...known,
        start: compareKeys(start, known.start) < 0 ? start : known.start,
        end: compareKeys(end, known.end) > 0 ? end : known.end,
      });
    };
    for (const { cell } of this.cells.values())
      cover({ start: cell.key, end: { row: cell.headRow, column: successor(cell.column) } });
    for (const range of this.ranges) cover(keyRange(range));
    this.cells.clear();
    this.ranges = [...byTable.values()];
  }
}
