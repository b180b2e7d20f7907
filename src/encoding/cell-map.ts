import type { Cell } from "./cell.js";

/** To look through this many is cheaper than to make and hash the id of each cell that is asked for. */
const maxListed = 16;

/** At most one entry for each cell, in the order in which the cells came. */
export class CellMap<Entry extends { readonly cell: Cell }> {
  /** Holds the entries while they are few. Made on first use, since most of a transaction's maps stay empty. */
  private list: Entry[] | undefined;
  private byId: Map<string, Entry> | undefined;

  get size(): number {
    return this.byId?.size ?? this.list?.length ?? 0;
  }

  get(cell: Cell): Entry | undefined {
    return this.byId ? this.byId.get(cell.id) : this.list?.find((entry) => entry.cell.is(cell));
  }

  withId(id: string): Entry | undefined {
    return this.byId ? this.byId.get(id) : this.list?.find((entry) => entry.cell.id === id);
  }

  set(entry: Entry): void {
    const { list, byId } = this;
    if (byId) byId.set(entry.cell.id, entry);
    else if (!list) this.list = [entry];
    else {
      const at = list.findIndex(({ cell }) => cell.is(entry.cell));
      list[at < 0 ? list.length : at] = entry;
      if (list.length > maxListed) this.byId = new Map(list.splice(0).map((each) => [each.cell.id, each]));
    }
  }

  delete(cell: Cell): void {
    this.byId?.delete(cell.id);
    this.list = this.list?.filter((entry) => !entry.cell.is(cell));
  }

  clear(): void {
    this.list = this.byId = undefined;
  }

  /** A copy. */
  values(): Entry[] {
    return this.byId ? [...this.byId.values()] : (this.list?.slice() ?? []);
  }
}
