import type { Atomic, Guard, Increment, Key, Put, RangeGuard, Remove, Swap } from "../contract.js";
import { compareKeys } from "../key-range.js";
import { stampBytes } from "../stamp.js";
import { storedKey, storedRevision } from "./layout.js";
import type { Item, Program } from "./steps.js";

export type Change = Put | Swap | Remove | Increment | Atomic;

/**
 * Consecutive changes, none of which looks at or writes a key that an earlier one may write. So all their guards can
 * be checked first and all their writes made last, with the result of running them one by one.
 */
export class Wave {
  private readonly guards: Item[] = [];
  private readonly ranges: Item[] = [];
  private readonly decisions: Item[] = [];
  private readonly puts: Item[] = [];
  private readonly removes: Item[] = [];
  /** The columns of each row. */
  private readonly written = new Map<string, Set<string>>();

  constructor(private readonly namespace: string) {}

  admits(change: Change): boolean {
    if (change.kind === "increment") return true;
    if (change.kind !== "atomic") return !this.writes(change);
    const { guards, swaps, puts, ranges } = change;
    const touches = (keys: readonly Key[]): boolean => keys.some((key) => this.writes(key));
    return !touches(guards) && !touches(swaps) && !touches(puts) && !ranges.some((range) => this.writesWithin(range));
  }

  add(op: number, change: Change): void {
    switch (change.kind) {
      case "put":
        this.puts.push({ op, key: this.write(change), payload: change.value });
        break;
      case "swap":
        this.swap(op, change, 0);
        break;
      case "remove":
        this.guard(op, change);
        this.removes.push({ op, key: this.write(change) });
        break;
      case "increment":
        break;
      case "atomic":
        for (const guard of change.guards) this.guard(op, guard);
        for (const range of change.ranges) this.guardRange(op, range);
        for (const swap of change.swaps) this.swap(op, swap, stampBytes);
        for (const put of change.puts) this.puts.push({ op, key: this.write(put), payload: put.value });
    }
    const amount = change.kind === "increment" || change.kind === "atomic" ? change.amount : 0;
    this.decisions.push({ op, number: amount, bound: change.kind === "atomic" ? change.counterAtLeast : 0 });
  }

  steps(): Program {
    const steps: Program = [
      ["guard", this.guards],
      ["range", this.ranges],
      ["decide", this.decisions],
      ["put", this.puts],
      ["remove", this.removes],
    ];
    return steps.filter(([, items]) => items.length > 0);
  }

  private swap(op: number, swap: Swap, stampLength: number): void {
    const key = this.write(swap);
    this.guards.push({ op, key, number: storedRevision(swap.expected) });
    this.puts.push({ op, key, payload: swap.value, number: stampLength });
  }

  private guard(op: number, guard: Guard): void {
    this.guards.push({ op, key: storedKey(this.namespace, guard), number: storedRevision(guard.expected) });
  }

  /** A range holds exactly these records if it holds each of them, and no more than so many. */
  private guardRange(op: number, range: RangeGuard): void {
    const { start, end, records } = range;
    for (const record of records) this.guard(op, { ...record, expected: record.revision });
    const number = records.every((record) => isWithin(range, record)) ? records.length : -1;
    this.ranges.push({ op, key: storedKey(this.namespace, start), payload: storedKey(this.namespace, end), number });
  }

  private write(key: Key): Buffer {
    this.written.set(key.row, (this.written.get(key.row) ?? new Set<string>()).add(key.column));
    return storedKey(this.namespace, key);
  }

  private writes({ row, column }: Key): boolean {
    return this.written.get(row)?.has(column) ?? false;
  }

  private writesWithin(range: RangeGuard): boolean {
    for (const [row, columns] of this.written) {
      for (const column of columns) if (isWithin(range, { row, column })) return true;
    }
    return false;
  }
}

function isWithin({ start, end }: RangeGuard, key: Key): boolean {
  return compareKeys(start, key) <= 0 && compareKeys(key, end) < 0;
}
