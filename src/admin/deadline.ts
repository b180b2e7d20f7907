import { type Change, deadlineOf } from "../protocol/head.js";

export interface Dated {
  /** When it expires, in milliseconds since 1970 by the store's clock. Absent if it does not. */
  readonly deadlineMs?: number;
}

export function shownDeadline(change: Change | undefined): Dated {
  const deadlineMs = deadlineOf(change);
  return deadlineMs < Infinity ? { deadlineMs } : {};
}
