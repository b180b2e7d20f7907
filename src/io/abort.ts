import { Bag } from "../base/bag.js";
import { PercolatorError } from "../base/errors.js";

/** One listener for each signal, since Node warns of a leak when many transactions share a signal. */
const watchers = new WeakMap<AbortSignal, Bag<() => void>>();

/** Calls back when the signal aborts, and returns a way to stop watching. */
export function onAbort(signal: AbortSignal, callback: () => void): () => void {
  const callbacks = watchers.get(signal) ?? new Bag();
  if (!watchers.has(signal)) {
    watchers.set(signal, callbacks);
    signal.addEventListener("abort", () => {
      for (const each of callbacks.members()) each();
    });
  }
  const slot = callbacks.add(callback);
  return () => callbacks.remove(callback, slot);
}

export function aborted(signal: AbortSignal): PercolatorError {
  return new PercolatorError("ABORTED", "The operation was cancelled by its signal.", { cause: signal.reason });
}

/** Gives up on `work` when the signal aborts. */
export function untilAborted<T>(work: Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    if (signal.aborted) reject(aborted(signal));
    work.then(resolve, reject).finally(onAbort(signal, () => reject(aborted(signal))));
  });
}
