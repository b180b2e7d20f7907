import type { Cell } from "../encoding/cell.js";
import type { ScanRow } from "../store/contract.js";

/** The savepoint in which a call was made. */
export interface Origin {
  readonly isUndone: boolean;
}

export interface RowDelete {
  readonly row: ScanRow;
  readonly origin: Origin | undefined;
}

/**
 * The row deletes whose columns are not in the buffer: they have yet to be found in the store, or are too many and wait
 * for a flush or the commit. Reads see them from their call on.
 */
export class RowDeletes {
  private readonly byHeadRow = new Map<string, Set<RowDelete>>();

  add(rowDelete: RowDelete): void {
    const { row } = rowDelete.row;
    this.byHeadRow.set(row, (this.byHeadRow.get(row) ?? new Set<RowDelete>()).add(rowDelete));
  }

  end(rowDelete: RowDelete): void {
    const known = this.byHeadRow.get(rowDelete.row.row);
    known?.delete(rowDelete);
    if (known?.size === 0) this.byHeadRow.delete(rowDelete.row.row);
  }

  all(): RowDelete[] {
    return [...this.byHeadRow.values()].flatMap((known) => [...known]);
  }

  stands(rowDelete: RowDelete): boolean {
    return !rowDelete.origin?.isUndone && this.byHeadRow.get(rowDelete.row.row)?.has(rowDelete) === true;
  }

  /** The first that hides the cell's stored value. */
  covering({ headRow }: Pick<Cell, "headRow">): RowDelete | undefined {
    for (const rowDelete of this.byHeadRow.get(headRow) ?? []) if (!rowDelete.origin?.isUndone) return rowDelete;
    return undefined;
  }
}
