import type { Cell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import type { StoredHead } from "../io/heads.js";

/** The last head that was read of each of some cells. Few transactions ask for one, so it sorts them out only then. */
export class KnownHeads {
  private readonly sorted = new CellMap<StoredHead>();
  private unsorted: StoredHead[] = [];

  constructor(private readonly limit: number) {}

  get size(): number {
    return this.sorted.size + this.unsorted.length;
  }

  hasRoomFor(heads: number): boolean {
    return this.size + heads <= this.limit;
  }

  add(stored: StoredHead): void {
    if (this.hasRoomFor(1)) this.unsorted.push(stored);
  }

  get(cell: Cell): StoredHead | undefined {
    if (this.unsorted.length > 0) for (const stored of this.unsorted.splice(0)) this.sorted.set(stored);
    return this.sorted.get(cell);
  }

  clear(): void {
    this.sorted.clear();
    this.unsorted = [];
  }
}
