import type { Cell } from "../encoding/cell.js";
import type { Timestamp } from "../protocol/head.js";
import { coverByTable } from "../read/read-set.js";
import type { Scan } from "../store/contract.js";

/** Cells that were found dead, each by some timestamp. When there are too many, they become one range a table. */
export class DeadList {
  private readonly cells = new Map<string, { readonly cell: Cell; readonly ts: Timestamp }>();
  private widened = { ranges: [] as Scan[], ts: 0, size: 0 };

  constructor(private readonly maxCells: number) {}

  get size(): number {
    return this.cells.size + this.widened.size;
  }

  add(cell: Cell, ts: Timestamp): void {
    if (!this.cells.has(cell.id)) this.cells.set(cell.id, { cell, ts });
    if (this.cells.size <= this.maxCells) return;
    const all = [...this.cells.values()];
    const ranges = coverByTable(
      all.map((each) => each.cell),
      this.widened.ranges,
    );
    // The earliest, or a steady stream of deletes would keep the ranges from ever being due.
    this.widened = { ranges, ts: this.widened.ts || (all[0]?.ts ?? ts), size: this.size };
    this.cells.clear();
  }

  takeUpTo(line: Timestamp): { cells: Cell[]; ranges: Scan[] } {
    const cells = [...this.cells.values()].filter(({ ts }) => ts <= line).map(({ cell }) => cell);
    for (const { id } of cells) this.cells.delete(id);
    if (this.widened.ts > line) return { cells, ranges: [] };
    const { ranges } = this.widened;
    this.widened = { ranges: [], ts: 0, size: 0 };
    return { cells, ranges };
  }
}
