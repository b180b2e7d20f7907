import type { Key, Operation } from "percolator-kv";
import { cellOfKey, space } from "../../src/encoding/cell.js";
import { decodeHead } from "../../src/encoding/head-record.js";
import type { Head } from "../../src/protocol/head.js";

/** Picks a store operation by what it means to the protocol. Cells are named by their row. */
export type Match = (operation: Operation) => boolean;

function isHeadOf(row: string, operation: Operation) {
  return "column" in operation && operation.row.startsWith(space.heads) && cellOfKey(operation).row === row;
}

function swapping(row: string, test: (head: Head) => boolean): Match {
  return (operation) =>
    operation.kind === "swap" && isHeadOf(row, operation) && test(decodeHead(operation.value, cellOfKey(operation)));
}

export const reading =
  (row: string): Match =>
  (operation) =>
    operation.kind === "get" && isHeadOf(row, operation);

export const locking = (row: string) => swapping(row, (head) => head.lock !== undefined);

/** On a primary, the commit point. */
export const unlocking = (row: string) => swapping(row, (head) => head.lock === undefined);

/** The one step of a commit in one phase that writes the row. */
export const committing =
  (row: string): Match =>
  (operation) =>
    operation.kind === "atomic" && operation.swaps.some((swap) => isHeadOf(row, swap));

export const fencing = (row: string) => swapping(row, (head) => head.fence > 0);

export const doing =
  (kind: Operation["kind"], where: keyof typeof space): Match =>
  (operation) =>
    operation.kind === kind &&
    (operation.kind === "scan" ? operation.start.row : (operation as Key).row).startsWith(space[where]);

/** Any write but to the records in which clients coordinate. A crash at a read leaves what one of these does. */
export const changingData: Match = (operation) =>
  (operation.kind === "put" || operation.kind === "swap" || operation.kind === "remove") &&
  !operation.row.startsWith(space.meta);

/** Counts from 1. */
export function nth(count: number, match: Match): Match {
  let seen = 0;
  return (operation) => match(operation) && ++seen === count;
}
