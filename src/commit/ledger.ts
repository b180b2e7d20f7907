import { ByteReader } from "../encoding/byte-reader.js";
import { ByteWriter } from "../encoding/byte-writer.js";
import { type Cell, cellNamed } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import { readCellName, writeCellName } from "../encoding/head-record.js";
import type { StoredHead } from "../io/heads.js";

class LedgerEntry {
  /** A swap has been sent, or a lock found. Until then there is nothing to finish. */
  mayHold = false;
  /** The head as we left it, once the lock is known to be placed. */
  held: StoredHead | undefined;

  /** `changed` says that the lock is for a put or delete. */
  constructor(
    readonly cell: Cell,
    public changed: boolean,
  ) {}
}

/** Every cell that a transaction may have locked. Beyond the latest ones it keeps only packed names, off the heap. */
export class Ledger {
  readonly recent = new CellMap<LedgerEntry>();
  private packed: Uint8Array[] | undefined;

  constructor(private readonly maxRecent: number) {}

  add(cell: Cell, changed: boolean): LedgerEntry {
    const entry = this.recent.get(cell) ?? new LedgerEntry(cell, changed);
    entry.changed ||= changed;
    this.recent.set(entry);
    return entry;
  }

  mayHold(cell: Cell): void {
    (this.recent.get(cell) as LedgerEntry).mayHold = true;
  }

  placed(held: StoredHead): void {
    // The primary's entry may have been packed by the time that it is sealed.
    const entry = this.recent.get(held.cell);
    if (entry) entry.held = held;
  }

  forgetHeads(): void {
    for (const entry of this.recent.values()) entry.held = undefined;
  }

  /** Call it between rounds of prewrites. */
  compact(): void {
    if (this.recent.size < this.maxRecent) return;
    const writer = new ByteWriter();
    for (const { cell, changed } of this.recent.values()) {
      writeCellName(writer, cell);
      writer.byte(changed ? 1 : 0);
    }
    this.packed ??= [];
    this.packed.push(writer.finish().slice());
    this.recent.clear();
  }

  /** A cell may come more than once. */
  *groups(size: number): Generator<LedgerEntry[]> {
    const { packed = [] } = this;
    for (let entries = this.recent.values(), next = 0; entries.length > 0 || next < packed.length; ) {
      if (entries.length === 0) entries = unpack(packed[next++] as Uint8Array);
      yield entries.splice(0, size);
    }
  }
}

function unpack(names: Uint8Array): LedgerEntry[] {
  const entries: LedgerEntry[] = [];
  for (const reader = new ByteReader(names); !reader.done; ) {
    const entry = new LedgerEntry(cellNamed(readCellName(reader)), reader.byte() === 1);
    entry.mayHold = true;
    entries.push(entry);
  }
  return entries;
}
