import { invalid } from "../base/errors.js";

/** Thrown by a handler to pause its observer in this worker, as for a rate limit. The run is undone, and is no failure. */
export class RetryLater extends Error {
  override readonly name = "RetryLater";
  readonly delayMs: number;

  constructor(delayMs: number) {
    super(`The handler asked to be run again in ${delayMs} ms.`);
    if (!(Number.isFinite(delayMs) && delayMs >= 0))
      throw invalid(`RetryLater takes a finite number of milliseconds, at least 0, not ${delayMs}.`);
    this.delayMs = delayMs;
  }
}
