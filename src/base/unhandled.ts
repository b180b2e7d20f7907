import { realProcess } from "./unfaked.js";

const event = "unhandledRejection";
const listeners = new Set<(reason: unknown) => void>();

/** Hears of the process's next unhandled rejection, and changes nothing of what Node does about it. Gives a way to stop. */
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
  // Node takes any listener for a handler, also that of another copy of this library.
  if (realProcess.listeners(event).every(({ name }) => name === tellTransactions.name)) void Promise.reject(reason);
  for (const listener of all) listener(reason);
}
