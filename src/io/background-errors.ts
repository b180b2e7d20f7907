import { isError, messageOf, PercolatorError } from "../base/errors.js";

export type ErrorListener = (error: Error) => void;

/** The default for `onError`: one process warning for each kind of error. */
export function warnOnce(): ErrorListener {
  const warned = new Set<string>();
  return (error) => {
    const kind = error instanceof PercolatorError ? error.code : error.name;
    if (warned.has(kind)) return;
    warned.add(kind);
    const detail =
      "Further errors of this kind are only counted in db.stats(). Pass onError to open to hear of them all.";
    process.emitWarning(`In the background: ${messageOf(error)}`, { type: "PercolatorWarning", code: kind, detail });
  };
}

/** Nothing that the listener does can fail the caller. */
export function tellListener(listener: ErrorListener, failure: unknown): void {
  const error = isError(failure) ? failure : new Error(messageOf(failure), { cause: failure });
  Promise.resolve(error)
    .then(listener)
    .catch((thrown) => process.emitWarning(`onError threw: ${messageOf(thrown)}`, "PercolatorWarning"));
}
