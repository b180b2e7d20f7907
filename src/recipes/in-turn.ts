import type { Transaction } from "../index.js";

const lastSteps = new WeakMap<Transaction, Promise<unknown>>();

/**
 * Runs a transaction's read-then-write steps one at a time, in the order of the calls. Isolation keeps transactions
 * apart, but two steps of one transaction under `Promise.all` would both read before either wrote.
 */
export function inTurn<T>(tx: Transaction, step: () => Promise<T>): Promise<T> {
  const done = (lastSteps.get(tx) ?? Promise.resolve()).then(step, step);
  lastSteps.set(tx, done);
  // A promise of the caller's own, so that a failure nobody awaits is still reported.
  return done.then();
}
