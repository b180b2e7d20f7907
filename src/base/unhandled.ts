import { realProcess } from "./unfaked.js";

const event = "unhandledRejection";
const listeners = new Set<(reason: unknown) => void>();

/** Hears of the next unhandled rejection, which still ends a process that has no listener. Gives a way to stop. */
export function onUnhandled(listener: (reason: unknown) => void): () => void {
  if (listeners.size === 0) realProcess.prependListener(event, tellTransactions);
  listeners.add(listener);
  return () => {
    if (listeners.delete(listener) && listeners.size === 0) realProcess.off(event, tellTransactions);
  };
}

function tellTransactions(reason: unknown): void {
  const all = [...listeners];
  listeners.clear();
  realProcess.off(event, tellTransactions);
  // Node took our listener for a handler.
  if (realProcess.listenerCount(event) === 0) void Promise.reject(reason);
  for (const listener of all) listener(reason);
}
