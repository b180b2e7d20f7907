import { type Head, lockOf, type Timestamp, withLock } from "./head.js";

/** Removes the lock and raises no fence, or two rivals that both give way would abort each other for ever. */
export function release(head: Head): Head {
  return withLock(head, undefined);
}

/** Makes sure that the transaction holds no lock here, and never will. */
export function fence(head: Head, startTs: Timestamp): Head {
  return { ...head, lock: lockOf(head, startTs) ? undefined : head.lock, fence: Math.max(head.fence, startTs) };
}
