import assert from "node:assert/strict";
import type { Operation } from "../../../src/store/contract.js";
import { codeOf, type Island } from "./island.js";
import type { Wire } from "./wire.js";

/** Of the calls that count, the one after `skip` waits for `meanwhile`. Gives what ends the ambush, and gives that work if it fired. */
export function ambush(
  island: Island,
  wire: Wire,
  skip: number,
  meanwhile: () => Promise<unknown>,
  counts = (_call: Operation, at: number) => at === 0,
) {
  let left = skip;
  let work: Promise<unknown> | undefined;
  wire.intercept = (batch) => {
    const at = batch.findIndex((call, index) => counts(call, index) && left-- === 0);
    if (at < 0) return undefined;
    const answers = wire.apply(batch.slice(0, at));
    work = meanwhile().catch(island.fail);
    return work.then(() => [...answers, ...wire.apply(batch.slice(at))]);
  };
  return () => {
    wire.mend();
    return work;
  };
}

export async function okOrConflict(work: () => unknown): Promise<string> {
  const code = await codeOf(work);
  assert.match(code, /^(ok|CONFLICT)$/);
  return code;
}
