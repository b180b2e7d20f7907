import { PercolatorError } from "../base/errors.js";
import { SortedSet } from "../base/sorted-set.js";
import { type Cell, describeCell } from "../encoding/cell.js";

/** What a buffered cell costs in memory beside its key and value. */
const bytesPerCell = 768;

/** A write that has not gone to the store yet. With no value, it is a delete. */
export interface Buffered {
  readonly cell: Cell;
  readonly value: Uint8Array | undefined;
  /** Rises with each write of the transaction. */
  readonly order: number;
}

/** A transaction's newest write to each cell. */
export class WriteBuffer {
  /** Counts the times that writes moved to the store. A scan then reads its page again. */
  flushes = 0;
  private readonly byId = new Map<string, Buffered>();
  /** Built only if the transaction scans. */
  private sorted: SortedSet | undefined;
  private bytes = 0;

  constructor(private readonly maxBytes: number) {}

  get size(): number {
    return this.byId.size;
  }

  get(cell: Cell): Buffered | undefined {
    return this.byId.get(cell.id);
  }

  all(): Buffered[] {
    return [...this.byId.values()];
  }

  /** Throws unless all of `writes`, and `otherBytes` more, would fit. */
  checkRoom(writes: readonly Buffered[], otherBytes: number): void {
    let bytes = this.bytes + otherBytes;
    for (const write of writes) {
      bytes += costOf(write) - costOf(this.get(write.cell));
      if (bytes <= this.maxBytes) continue;
      const fault = `The ${describeCell(write.cell)} would take this transaction's buffer past ${this.maxBytes / 2 ** 20} MiB`;
      throw new PercolatorError("LIMIT_EXCEEDED", `${fault}. Call \`await tx.flush()\` every few thousand writes.`);
    }
  }

  /** With no `write`, the cell leaves the buffer. */
  set(cell: Cell, write: Buffered | undefined): void {
    const old = this.get(cell);
    this.bytes += costOf(write) - costOf(old);
    if (write) this.byId.set(cell.id, write);
    else this.byId.delete(cell.id);
    if (write && !old) this.sorted?.add(cell.id);
    if (old && !write) this.sorted?.delete(cell.id);
  }

  /** Drops writes that are now in the store, but not those that were made while they went there. */
  forget(flushed: readonly Buffered[]): void {
    for (const write of flushed) if (this.get(write.cell) === write) this.set(write.cell, undefined);
    this.flushes++;
  }

  /** The first write, in the direction given, whose cell's id is in [low, high). */
  first(low: string, high: string, reverse: boolean): Buffered | undefined {
    if (this.byId.size === 0) return undefined;
    if (!this.sorted) {
      this.sorted = new SortedSet();
      for (const id of this.byId.keys()) this.sorted.add(id);
    }
    const id = reverse ? this.sorted.below(high) : this.sorted.atOrAbove(low);
    return id !== undefined && id >= low && id < high ? this.byId.get(id) : undefined;
  }
}

export function costOf(write: Pick<Buffered, "cell" | "value"> | undefined): number {
  return write ? bytesPerCell + 3 * write.cell.id.length + (write.value?.length ?? 0) : 0;
}
