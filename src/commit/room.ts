import { decodeAck } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { observerOfAckTable } from "../encoding/keys.js";

type Wanted = { readonly cell: Cell; readonly value: Uint8Array | "lock" | undefined };

/**
 * Whether a full store should take these changes: they bring no value, or they are an observer's answer to a delete,
 * until which the deleted value cannot be collected.
 */
export function makesRoom(changes: readonly Wanted[]): boolean {
  return changes.every(({ value }) => typeof value !== "object") || changes.some(acknowledgesDelete);
}

function acknowledgesDelete({ cell, value }: Wanted): boolean {
  return typeof value === "object" && observerOfAckTable(cell.table) !== undefined && !decodeAck(value).value;
}
