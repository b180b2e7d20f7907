import { realProcess } from "./unfaked.js";

const listeners = new Set<(reason: unknown) => void>();

/**
 * Hears of the process's next unhandled rejection, and changes nothing of what Node does about it. Gives a way to stop.
 * Only a process that has a listener for it, or for uncaught exceptions, outlives one.
 */
export function onUnhandled(listener: (reason: unknown) => void): () => void {
  if (listeners.size === 0) {
    if (realProcess.listenerCount("unhandledRejection") > 0) realProcess.on("unhandledRejection", tellAll);
    realProcess.on("uncaughtExceptionMonitor", tellAll);
  }
  listeners.add(listener);
  return () => stop(listener);
}

function stop(listener: (reason: unknown) => void): void {
  if (!listeners.delete(listener) || listeners.size > 0) return;
  realProcess.off("unhandledRejection", tellAll);
  realProcess.off("uncaughtExceptionMonitor", tellAll);
}

function tellAll(reason: unknown): void {
  for (const listener of [...listeners]) {
    stop(listener);
    listener(reason);
  }
}
