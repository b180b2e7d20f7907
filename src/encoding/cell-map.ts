import type { Cell } from "./cell.js";

/** At most one entry for each cell, in the order in which the cells came. */
export class CellMap<Entry extends { readonly cell: Cell }> {
  /** Made on first use, since most of a transaction's maps stay empty. */
  private byId: Map<string, Entry> | undefined;

  get size(): number {
    return this.byId?.size ?? 0;
  }

  get(cell: Cell): Entry | undefined {
    return this.byId?.get(cell.id);
  }

  withId(id: string): Entry | undefined {
    return this.byId?.get(id);
  }

  set(entry: Entry): void {
    this.byId ??= new Map();
    this.byId.set(entry.cell.id, entry);
  }

  delete(cell: Cell): void {
    this.byId?.delete(cell.id);
  }

  clear(): void {
    this.byId = undefined;
  }

  /** A copy. */
  values(): Entry[] {
    return this.byId ? [...this.byId.values()] : [];
  }
}
