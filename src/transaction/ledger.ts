import { ByteReader, ByteWriter } from "../encoding/bytes.js";
import { type Cell, cellNamed } from "../encoding/cell.js";
import { readCellName, writeCellName } from "../encoding/head-record.js";
import type { HeldHead } from "./finish.js";

export interface LedgerEntry {
  readonly cell: Cell;
  /** The lock is for a put or delete. */
  changed: boolean;
  /** The head as we left it, once the lock is known to be placed. */
  held: HeldHead | undefined;
}

/** Every cell that a transaction may have locked. Beyond the latest ones it keeps only packed names, off the heap. */
export class Ledger {
  readonly recent = new Map<string, LedgerEntry>();
  private readonly packed: Uint8Array[] = [];

  constructor(private readonly maxRecent: number) {}

  add(cell: Cell, changed: boolean): LedgerEntry {
    const entry = this.recent.get(cell.id) ?? { cell, changed, held: undefined };
    entry.changed ||= changed;
    this.recent.set(cell.id, entry);
    return entry;
  }

  /** Call it between groups of prewrites. */
  compact(): void {
    if (this.recent.size < this.maxRecent) return;
    const writer = new ByteWriter(32 * this.recent.size);
    for (const { cell, changed } of this.recent.values()) {
      writeCellName(writer, cell);
      writer.byte(changed ? 1 : 0);
    }
    this.packed.push(writer.finish().slice());
    this.recent.clear();
  }

  /** A cell may come more than once. */
  *groups(size: number): Generator<LedgerEntry[]> {
    for (let entries = [...this.recent.values()], next = 0; entries.length > 0 || next < this.packed.length; ) {
      if (entries.length === 0) entries = unpack(this.packed[next++] as Uint8Array);
      yield entries.splice(0, size);
    }
  }
}

function unpack(names: Uint8Array): LedgerEntry[] {
  const entries: LedgerEntry[] = [];
  for (const reader = new ByteReader(names); !reader.done; ) {
    entries.push({ cell: cellNamed(readCellName(reader)), changed: reader.byte() === 1, held: undefined });
  }
  return entries;
}
