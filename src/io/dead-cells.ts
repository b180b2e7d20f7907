import type { Cell } from "../encoding/cell.js";
import { type Client, perClient } from "./client.js";

/** A client that leaves collection to others has no listener. */
export const deadCellsOf = perClient((): { listener?: (cell: Cell) => void } => ({}));

/** Tells the client's collector of a cell that was deleted, or found deleted, so that it need not search for them. */
export function noteDead(client: Client, cell: Cell): void {
  deadCellsOf(client).listener?.(cell);
}
