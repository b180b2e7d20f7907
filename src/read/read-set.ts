import { successor } from "../base/text-order.js";
import { conflict } from "../contention/conflict.js";
import { type Cell, cellOfKey } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import type { Control } from "../encoding/control-record.js";
import { checkSafePoint } from "../io/control.js";
import { readGrave, readGraves } from "../io/graves.js";
import { readHead, readHeads, type StoredHead } from "../io/heads.js";
import { hasPlacements, requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { changedSince, type Timestamp } from "../protocol/head.js";
import type { Key, Scan, ScanRow } from "../store/contract.js";
import { compareKeys, keyRange, scanAfter } from "../store/key-range.js";
import type { Reader } from "./reader.js";

const rangesAtOnce = 32;
/** More than one phase could guard. */
const keptRangeHeads = 1024;

class Read {
  constructor(readonly cell: Cell) {}
}

/** A stretch of a scan that was read. `heads` are all that it held, while the transaction has read few. */
export interface ReadRange {
  readonly scan: Scan | ScanRow;
  readonly heads?: readonly StoredHead[] | undefined;
}

/** What a transaction has read. When it grows too large it is widened to one range a table, so it never forgets. */
export class ReadSet {
  ranges: ReadRange[] = [];
  /** The entries of an index say nothing of the rows once it is dropped. */
  indexes: { requireKept(control: Control): void } | undefined;
  private readonly reads = new CellMap<Read>();
  private rangeRecords = 0;

  constructor(private readonly maxEntries: number) {}

  get cells(): Cell[] {
    return this.reads.values().map(({ cell }) => cell);
  }

  /** About how many records it takes to check it. */
  get records(): number {
    return this.reads.size + this.rangeRecords;
  }

  addCell(cell: Cell): void {
    this.reads.set(new Read(cell));
    this.bound();
  }

  /** Gives a way to take back the part of the range that lies beyond a key, if that was never used. */
  addRange(scan: Scan | ScanRow, heads: readonly StoredHead[]): (edge: Key) => void {
    this.rangeRecords += 1 + heads.length;
    const range = { scan, heads: this.rangeRecords <= keptRangeHeads ? heads : undefined };
    this.ranges.push(range);
    this.bound();
    return (edge) => {
      const at = this.ranges.lastIndexOf(range);
      if (at >= 0) this.ranges.splice(at, 1, ...upToEdge(range, edge));
    };
  }

  /**
   * Throws `CONFLICT` if anything that was read has a write newer than `snapshotTs`, or may get one at or below the
   * reader's timestamp. Cells that `isSafe` are left out.
   */
  async validate(reader: Reader, snapshotTs: Timestamp, isSafe?: (cell: Cell) => boolean): Promise<void> {
    const { session } = reader;
    const limit = session.tuning.pageRecords;
    const check = async (stored: StoredHead): Promise<void> =>
      requireUnchanged(await reader.settled(stored), snapshotTs);
    const cells = this.cells.filter((cell) => !isSafe?.(cell));
    const ranges = [...this.ranges];
    if (cells.length === 0 && ranges.length === 0) return;
    const checkAll = async (readOne: typeof readHead, readPage: typeof readHeads): Promise<Control> => {
      const checkRange = async (range: ReadRange): Promise<void> => {
        for (let scan = { ...range.scan, limit }; ; ) {
          const { heads, edge } = await readPage(session, scan);
          await Promise.all(heads.map(check));
          if (!edge) return;
          scan = scanAfter(scan, edge);
        }
      };
      for (const [cellsLeft, rangesLeft] = [[...cells], [...ranges]]; cellsLeft.length + rangesLeft.length > 0; ) {
        const someCells = cellsLeft.splice(-limit).map((cell) => readOne(session, cell).then(check));
        await Promise.all([...someCells, ...rangesLeft.splice(-rangesAtOnce).map(checkRange)]);
      }
      // A cell that was deleted and then collected leaves nothing to find.
      const control = await checkSafePoint(session, snapshotTs, () => "check what this transaction read");
      this.requirePlaces(session, control);
      this.indexes?.requireKept(control);
      return control;
    };
    const { buryBelow } = await checkAll(readHead, readHeads);
    if (snapshotTs < buryBelow) await checkAll(readGrave, readGraves);
  }

  /** A table that was placed after it was read may have been written on its new store. */
  requirePlaces(session: Session, control: Control): void {
    if (!hasPlacements(control)) return;
    for (const cell of this.cells) requirePlace(session, control, cell);
    for (const { scan } of this.ranges) requirePlace(session, control, cellOfKey(keyRange(scan).start));
  }

  private bound(): void {
    if (this.reads.size + this.ranges.length <= this.maxEntries) return;
    const scans = coverByTable(
      this.cells,
      this.ranges.map(({ scan }) => scan),
    );
    this.rangeRecords = Infinity;
    this.reads.clear();
    this.ranges = scans.map((scan) => ({ scan }));
  }
}

function upToEdge(range: ReadRange, edge: Key): ReadRange[] {
  const { scan, heads } = range;
  const { start, end } = keyRange(scan);
  const isKept = (key: Key): boolean => compareKeys(key, edge) < 0 !== scan.reverse;
  if (compareKeys(edge, start) <= 0) return scan.reverse ? [range] : [];
  if (compareKeys(edge, end) >= 0) return scan.reverse ? [] : [range];
  if (scan.kind === "scanRow") return [range];
  const shorter = scan.reverse ? { ...scan, start: edge } : { ...scan, end: edge };
  return [{ scan: shorter, heads: heads?.filter(({ cell }) => isKept(cell.key)) }];
}

export function requireUnchanged({ cell, head }: StoredHead, snapshotTs: Timestamp): void {
  if (changedSince(head, snapshotTs)) throw conflict(cell, "changed after this transaction read it");
}

/** For each table, one range that holds all of these. */
export function coverByTable(cells: readonly Cell[], scans: readonly (Scan | ScanRow)[]): Scan[] {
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
  for (const cell of cells) cover({ start: cell.key, end: { row: cell.headRow, column: successor(cell.column) } });
  for (const scan of scans) cover(keyRange(scan));
  return [...byTable.values()];
}
