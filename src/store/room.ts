import type { Operation } from "./contract.js";

/** Whether a full store should refuse the operation. */
export function needsRoom(operation: Operation): boolean {
  return (operation.kind === "swap" || operation.kind === "put" || operation.kind === "atomic") && !operation.essential;
}

export function isRead({ kind }: Operation): boolean {
  return kind === "get" || kind === "scan" || kind === "scanRow" || kind === "count" || kind === "time";
}

/** How to get out of a store that takes only essential writes. */
export const makeRoom = 'delete cells in transactions that only delete, and run "percolator gc --keep 0"';
