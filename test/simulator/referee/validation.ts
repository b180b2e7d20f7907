import { type Cell, space } from "../../../src/encoding/cell.js";
import type { Answer, Key, Operation, Page } from "../../../src/store/contract.js";
import { compareKeys, keyRange, scanThrough } from "../../../src/store/key-range.js";
import type { Book, Transaction } from "./book.js";

/** A read of heads, and when the store answered it. */
export interface Look {
  readonly at: number;
  readonly call: Operation;
  readonly answer: Answer;
}

export function readsHeads(call: Operation): boolean {
  if (call.kind === "scan") return call.start.row[0] === space.heads;
  return (call.kind === "get" || call.kind === "scanRow") && call.row[0] === space.heads;
}

/** What a commit relies on is locked, or guarded by its step, or read again between its timestamp and its commit point. */
export function isValidated(book: Book, transaction: Transaction, cell: Cell): boolean {
  const { changes, step, isAsync, fate, name } = transaction;
  if (typeof fate !== "object" || [...changes.keys()].some((page) => page.cell.is(cell))) return true;
  const { key } = cell;
  if (step)
    return step.guards.some((guard) => compareKeys(guard, key) === 0) || step.ranges.some((range) => holds(range, key));
  const stampedAt = book.counter.reached(fate.commitTs);
  const looks = book.looks.get(book.takers[name]) ?? [];
  return !isAsync && looks.some((look) => stampedAt < look.at && look.at < fate.at && covers(look, key));
}

function covers({ call, answer }: Look, key: Key): boolean {
  if (call.kind === "get") return compareKeys(call, key) === 0;
  if (call.kind !== "scan" && call.kind !== "scanRow") return false;
  const { records, more } = answer as Page;
  return holds(keyRange(more ? scanThrough(call, records.at(-1) as Key) : call), key);
}

function holds({ start, end }: { start: Key; end: Key }, key: Key): boolean {
  return compareKeys(start, key) <= 0 && compareKeys(key, end) < 0;
}
