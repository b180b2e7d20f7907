import type { Transaction } from "../index.js";
import type { Draft } from "../transaction/draft.js";
import { Reads } from "../transaction/reads.js";

const lastSteps = new WeakMap<Transaction, Promise<unknown>>();

/**
 * Runs a transaction's read-then-write steps one at a time, in the order of the calls. Isolation keeps transactions
 * apart, but two steps of one transaction under `Promise.all` would both read before either wrote.
 */
export function inTurn<T>(tx: Transaction, step: () => Promise<T>): Promise<T> {
  return (Reads.sourceOf(tx) as Draft).task(() => {
    const done = (lastSteps.get(tx) ?? Promise.resolve()).then(step, step);
    lastSteps.set(tx, done);
    return done;
  });
}
