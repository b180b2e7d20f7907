import type { Runtime } from "../base/runtime.js";
import { space } from "../encoding/cell.js";
import type { Operation } from "../store/contract.js";
import { type Batcher, uncheckedMs } from "./batcher.js";
import type { Oracle } from "./oracle.js";

/**
 * Only the counter shows that a store was put back to an older copy, and `db.get` and an open snapshot never read it.
 * So a batch that reads cells reads the counter too, unless another has just done so.
 */
export function recounting(oracle: Oracle, runtime: Runtime): Batcher["recount"] {
  let countedMs = -Infinity;
  return (operations) => {
    const nowMs = runtime.elapsedMs();
    if (operations.some(({ kind }) => kind === "count" || kind === "increment")) countedMs = nowMs;
    if (nowMs - countedMs < uncheckedMs || !operations.some(readsHeads)) return undefined;
    countedMs = nowMs;
    const floor = oracle.highest;
    return (count) => oracle.saw(count, floor);
  };
}

function readsHeads(operation: Operation): boolean {
  if (operation.kind === "scan") return operation.start.row.startsWith(space.heads);
  return (operation.kind === "get" || operation.kind === "scanRow") && operation.row.startsWith(space.heads);
}
