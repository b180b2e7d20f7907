import { SortedSet } from "../../base/sorted-set.js";
import type {
  Answer,
  Atomic,
  Guard,
  Key,
  Operation,
  Page,
  Put,
  RangeGuard,
  Revision,
  Scan,
  ScanRow,
  StoredRecord,
  Swap,
} from "../contract.js";
import { keyId, keyRange } from "../key-range.js";
import { withStamp } from "../stamp.js";

/** The place of one key, for as long as it has a record. */
interface Slot extends Key {
  record: StoredRecord;
}

/** One namespace in memory. */
export class Records {
  private readonly byRow = new Map<string, Map<string, Slot>>();
  private readonly byId = new Map<string, Slot>();
  private readonly order = new SortedSet();
  private writes = 0;
  private counter = 0;

  /** `keep` gives what to store for a value. */
  constructor(
    private readonly keep: (value: Uint8Array) => Uint8Array,
    private readonly wallMs: () => number,
  ) {}

  apply(operation: Operation): Answer {
    switch (operation.kind) {
      case "get":
        return this.find(operation)?.record;
      case "put":
        return this.write(this.find(operation), operation);
      case "swap": {
        const slot = this.find(operation);
        return slot?.record.revision === operation.expected ? this.write(slot, operation) : undefined;
      }
      case "remove":
        return this.find(operation)?.record.revision === operation.expected && this.remove(operation);
      case "scan":
      case "scanRow":
        return this.scan(operation);
      case "increment":
        this.counter += operation.amount;
        return this.counter;
      case "count":
        return this.counter;
      case "time":
        return this.wallMs();
      case "atomic":
        return this.atomically(operation);
    }
  }

  private atomically({ guards, ranges, counterAtLeast, amount, swaps, puts }: Atomic): number | undefined {
    const holds = (guard: Guard): boolean => this.find(guard)?.record.revision === guard.expected;
    if (this.counter < counterAtLeast || !guards.every(holds) || !swaps.every(holds)) return undefined;
    if (!ranges.every((range) => this.holdsExactly(range))) return undefined;
    this.counter += amount;
    for (const swap of swaps) this.write(this.find(swap), { ...swap, value: withStamp(swap.value, this.counter) });
    for (const put of puts) this.write(this.find(put), put);
    return this.counter;
  }

  private holdsExactly({ start, end, records }: RangeGuard): boolean {
    const ids = this.order.between(keyId(start), keyId(end), records.length + 1, false);
    return (
      ids.length === records.length &&
      records.every((record, at) => keyId(record) === ids[at] && this.find(record)?.record.revision === record.revision)
    );
  }

  private find({ row, column }: Key): Slot | undefined {
    return this.byRow.get(row)?.get(column);
  }

  private write(slot: Slot | undefined, { row, column, value }: Put | Swap): Revision {
    const record = { value: this.keep(value), revision: String(++this.writes) };
    if (slot) slot.record = record;
    else this.add({ row, column, record });
    return record.revision;
  }

  private add(slot: Slot): void {
    const id = keyId(slot);
    this.byRow.set(slot.row, (this.byRow.get(slot.row) ?? new Map()).set(slot.column, slot));
    this.byId.set(id, slot);
    this.order.add(id);
  }

  private remove(key: Key): true {
    const id = keyId(key);
    const columns = this.byRow.get(key.row);
    if (columns?.delete(key.column) && columns.size === 0) this.byRow.delete(key.row);
    this.byId.delete(id);
    this.order.delete(id);
    return true;
  }

  private scan(scan: Scan | ScanRow): Page {
    const { start, end } = keyRange(scan);
    const ids = this.order.between(keyId(start), keyId(end), scan.limit + 1, scan.reverse);
    const more = ids.length > scan.limit;
    if (more) ids.pop();
    const records = ids.map((id) => {
      const { row, column, record } = this.byId.get(id) as Slot;
      return { row, column, value: record.value, revision: record.revision };
    });
    return { records, more };
  }
}
