import { limits } from "../contention/policy.js";
import { type IdRange, isInRanges } from "../contention/reservations.js";
import { type Cell, cellOfKey, headRow } from "../encoding/cell.js";
import { scanRows } from "../encoding/keys.js";
import { coverByTable } from "../read/read-set.js";
import type { Scan, ScanRow } from "../store/contract.js";
import { keyId, keyRange } from "../store/key-range.js";
import type { Attempt } from "../transaction/attempt.js";
import type { Draft } from "../transaction/draft.js";
import type { TransactionSettings } from "../transaction/options.js";

/** What a run that failed had touched, and so the next is likely to. */
export class Needs {
  readonly isSmall: boolean;
  readonly fitsGroup: boolean;
  /** Written or locked. */
  readonly written: readonly Cell[];
  readonly read: readonly Cell[];
  /** Those in its ranges too. */
  readonly readCount: number;
  readonly ranges: readonly (Scan | ScanRow)[];
  private readonly isValidated: boolean;

  constructor(attempt: Attempt, isolation: TransactionSettings["isolation"]) {
    const { buffer, locks, view, takesLocks } = attempt;
    this.written = buffer
      .all()
      .map(({ cell }) => cell)
      .concat(locks.recentCells);
    this.read = view.reads?.cells ?? [];
    this.ranges = view.reads?.ranges.map(({ scan }) => scan) ?? [];
    this.readCount = view.reads?.records ?? 0;
    this.fitsGroup = fitsGroup(attempt);
    const isNarrow = buffer.size <= limits.smallWrites && this.written.length <= 2 * limits.smallWrites;
    this.isSmall = this.fitsGroup && isNarrow && this.readCount <= limits.smallReads;
    this.isValidated = isolation === "serializable" || takesLocks;
  }

  /** Whether another's write to the cell makes it fail. */
  includes(cell: Cell): boolean {
    return isAmong(cell, ...this.exposed());
  }

  touches(cell: Cell): boolean {
    return isAmong(cell, [...this.written, ...this.read], this.ranges);
  }

  /** A few ranges that hold all such cells. */
  cover(wholeTables: boolean): IdRange[] {
    const wholeTable = ({ start }: Scan): Scan => scanRows(headRow(cellOfKey(start).table, ""), 1);
    const ranges = coverByTable(...this.exposed()).map((scan) => idRange(wholeTables ? wholeTable(scan) : scan));
    const rest = ranges.sort(([a], [b]) => (a < b ? -1 : 1)).splice(maxReservedRanges - 1);
    return rest[0] ? [...ranges, [rest[0][0], (rest.at(-1) as IdRange)[1]]] : ranges;
  }

  private exposed(): [readonly Cell[], Needs["ranges"]] {
    return this.isValidated ? [[...this.written, ...this.read], this.ranges] : [this.written, []];
  }
}

export function isAmong(cell: Cell, cells: readonly Cell[], scans: Needs["ranges"]): boolean {
  return cells.some((own) => own.is(cell)) || isInRanges(cell, scans.map(idRange));
}

/** An index also tells which rows its table lacks. */
export function readBy({ view: { reads }, upkeep }: Attempt): (cell: Cell) => boolean {
  return (cell) =>
    upkeep.usesIndexOf(cell.table) || isAmong(cell, reads?.cells ?? [], reads?.ranges.map(({ scan }) => scan) ?? []);
}

export function writesFitGroup({ buffer }: Draft): boolean {
  return buffer.flushes === 0 && buffer.size <= limits.memberWrites && buffer.bytes <= limits.smallBytes;
}

export function fitsGroup(attempt: Attempt): boolean {
  return writesFitGroup(attempt) && (attempt.view.reads?.records ?? 0) <= limits.memberReads;
}

/** Of the records that it touched, with one for each range. */
export function rowsOf({ written, read, ranges }: Needs): string[] {
  return [...[...written, ...read].map(({ headRow }) => headRow), ...ranges.map((scan) => keyRange(scan).start.row)];
}

/** The reservation is one record. */
const maxReservedRanges = 8;

export function idRange(scan: Scan | ScanRow): IdRange {
  const { start, end } = keyRange(scan);
  return [keyId(start), keyId(end)];
}
