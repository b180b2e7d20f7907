import type { Cell } from "../encoding/cell.js";

/** Says whether the savepoint in which a call was made has failed. */
export type IsUndone = () => boolean;

/** The row deletes that have yet to find their columns in the store. Reads see them from their call on. */
export class RowDeletes {
  private readonly byHeadRow = new Map<string, IsUndone[]>();

  add(headRow: string, isUndone: IsUndone): void {
    const known = this.byHeadRow.get(headRow);
    if (known) known.push(isUndone);
    else this.byHeadRow.set(headRow, [isUndone]);
  }

  /** They end in the order of their calls. */
  end(headRow: string): void {
    const known = this.byHeadRow.get(headRow);
    known?.shift();
    if (known?.length === 0) this.byHeadRow.delete(headRow);
  }

  cover({ headRow }: Pick<Cell, "headRow">): boolean {
    return this.byHeadRow.get(headRow)?.some((isUndone) => !isUndone()) ?? false;
  }
}
