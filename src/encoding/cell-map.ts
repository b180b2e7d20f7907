import type { Cell } from "./cell.js";

/** Up to here, comparing names is cheaper than making and hashing an id. */
const maxListed = 8;

/** At most one entry for each cell, in the order in which the cells came. */
export class CellMap<Entry extends { readonly cell: Cell }> {
  private listed: Entry[] | undefined;
  private byId: Map<string, Entry> | undefined;

  get size(): number {
    return this.byId?.size ?? this.listed?.length ?? 0;
  }

  get(cell: Cell): Entry | undefined {
    if (this.byId) return this.byId.get(cell.id);
    const index = this.indexOf(cell);
    return index < 0 ? undefined : this.listed?.[index];
  }

  withId(id: string): Entry | undefined {
    return this.byId?.get(id) ?? this.listed?.find(({ cell }) => cell.id === id);
  }

  set(entry: Entry): void {
    if (this.byId) this.byId.set(entry.cell.id, entry);
    else if (!this.listed) this.listed = [entry];
    else {
      const index = this.indexOf(entry.cell);
      if (index >= 0) this.listed[index] = entry;
      else if (this.listed.push(entry) > maxListed) this.index(this.listed);
    }
  }

  delete(cell: Cell): void {
    this.byId?.delete(cell.id);
    const index = this.indexOf(cell);
    if (index >= 0) this.listed?.splice(index, 1);
  }

  clear(): void {
    this.listed = this.byId = undefined;
  }

  /** A copy. */
  values(): Entry[] {
    return this.byId ? [...this.byId.values()] : (this.listed?.slice() ?? []);
  }

  private indexOf(cell: Cell): number {
    const { listed } = this;
    if (listed) for (let index = 0; index < listed.length; index++) if (cell.is(listed[index]?.cell)) return index;
    return -1;
  }

  private index(entries: Entry[]): void {
    this.byId = new Map(entries.map((entry) => [entry.cell.id, entry]));
    this.listed = undefined;
  }
}
