import { PercolatorError } from "../base/errors.js";
import { SortedSet } from "../base/sorted-set.js";
import { successor } from "../base/text-order.js";
import type { Expiry } from "../commit/work.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { CellMap } from "../encoding/cell-map.js";
import type { ScanRow } from "../store/contract.js";
import { keyId, keyRange } from "../store/key-range.js";
import type { Origin, RowDeletes } from "./row-deletes.js";

const deleted = { value: undefined };

/** What a buffered cell costs in memory beside its key and value. */
const bytesPerCell = 768;

/** A write that has not gone to the store yet. With no value, it is a delete. */
export class Buffered {
  /** `order` rises with each write of the transaction. */
  constructor(
    readonly cell: Cell,
    readonly value: Uint8Array | undefined,
    readonly order: number,
    readonly origin?: Origin | undefined,
    readonly expiry?: Expiry,
  ) {}
}

/** A transaction's newest write to each cell. */
export class WriteBuffer {
  /** Counts the times that writes moved to the store. A scan then reads its page again. */
  flushes = 0;
  /** What it costs in memory. */
  bytes = 0;
  rowDeletes: RowDeletes | undefined;
  /** Hears of each cell whose write comes, changes or goes. */
  onChange: ((cell: Cell) => void) | undefined;
  /** Hears of each read of what a savepoint wrote. */
  witness: { saw(origin: Origin): void } | undefined;
  private readonly writes = new CellMap<Buffered>();
  /** Built only if the transaction scans. */
  private sorted: SortedSet | undefined;

  constructor(private readonly maxBytes: number) {}

  get size(): number {
    return this.writes.size;
  }

  get(cell: Cell): Buffered | undefined {
    return this.writes.get(cell);
  }

  /** What a read of the cell gives, unless that is for the store to say. */
  seen(cell: Cell): Pick<Buffered, "value"> | undefined {
    const write = this.get(cell);
    if (write) return this.read(write);
    return this.hidesStored(cell) ? deleted : undefined;
  }

  /** Every write that decides what a read gives passes through here. */
  read<Write extends Pick<Buffered, "origin">>(write: Write): Write {
    if (write.origin) this.witness?.saw(write.origin);
    return write;
  }

  /** For a read: whether a row delete hides what the store has in this row. */
  hidesStored(cell: Pick<Cell, "headRow">): boolean {
    const rowDelete = this.rowDeletes?.covering(cell);
    if (rowDelete) this.read(rowDelete);
    return rowDelete !== undefined;
  }

  all(): Buffered[] {
    return this.writes.values();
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

  /** Buffers the write, unless the caller has made a later one to its cell. */
  write(write: Buffered): void {
    if (!isLater(this.get(write.cell), write)) this.set(write.cell, write);
  }

  /** With no `write`, the cell leaves the buffer. */
  set(cell: Cell, write: Buffered | undefined): void {
    const old = this.get(cell);
    this.bytes += costOf(write) - costOf(old);
    if (write) this.writes.set(write);
    else this.writes.delete(cell);
    if (write && !old) this.sorted?.add(cell.id);
    if (old && !write) this.sorted?.delete(cell.id);
    this.onChange?.(cell);
  }

  /** Drops writes that are now in the store, but not those that were made while they went there. */
  forget(flushed: readonly Buffered[]): void {
    for (const write of flushed) if (this.get(write.cell) === write) this.set(write.cell, undefined);
    this.flushes++;
  }

  /** The first write, in the direction given, whose cell's id is in [low, high). */
  first(low: string, high: string, reverse: boolean): Buffered | undefined {
    if (this.size === 0) return undefined;
    if (!this.sorted) {
      this.sorted = new SortedSet();
      for (const { cell } of this.all()) this.sorted.add(cell.id);
    }
    const [id] = this.sorted.between(low, high, 1, reverse);
    return id === undefined ? undefined : this.writes.withId(id);
  }

  /** The writes in a range of heads, in order. */
  within(range: ScanRow): Buffered[] {
    const { start, end } = keyRange(range);
    const high = keyId(end);
    const writes: Buffered[] = [];
    for (let write = this.first(keyId(start), high, false); write; ) {
      writes.push(write);
      write = this.first(successor(write.cell.id), high, false);
    }
    return writes;
  }
}

export function isLater(write: Buffered | undefined, than: Buffered): boolean {
  return write !== undefined && write.order > than.order;
}

export function costOf(write: Buffered | undefined): number {
  if (!write) return 0;
  const { table, row, column } = write.cell;
  return bytesPerCell + 3 * (table.length + row.length + column.length) + (write.value?.length ?? 0);
}
