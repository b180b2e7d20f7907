import type { Runtime } from "../base/runtime.js";
import { type Batcher, uncheckedMs } from "./batcher.js";
import type { Oracle } from "./oracle.js";

/**
 * Only the counter shows that a store was put back to an older copy, and only until others have moved it on again.
 * `db.get`, an open snapshot and an idle client need no timestamp. So any batch reads it, unless another has just done so.
 */
export function recounting(oracle: Oracle, runtime: Runtime): Batcher["recount"] {
  let countedMs = runtime.elapsedMs();
  return (operations) => {
    const nowMs = runtime.elapsedMs();
    if (operations.some(({ kind }) => kind === "count" || kind === "increment")) countedMs = nowMs;
    if (nowMs - countedMs < uncheckedMs) return undefined;
    countedMs = nowMs;
    const { floor } = oracle;
    return (count) => oracle.saw(count, floor);
  };
}
