import { type Commit, Head, type Lock, Write } from "./head.js";
import { release } from "./roll-back.js";

/** Swaps the head's lock for a write. On the primary, this is the commit point. */
export function commit(head: Head, lock: Lock, { commitTs, recovered }: Commit): Head {
  const { startTs, change } = lock;
  // Only a primary needs a commit record for a cell that it did not change.
  if (change.kind === "lock" && lock.primary) return release(head);
  return withWrite(head, new Write(commitTs, recovered, startTs, change));
}

export function withWrite(head: Head, write: Write): Head {
  const { commitTs, recovered, change } = write;
  const oldest = head.oldest === 0 && change.kind !== "lock" ? commitTs : head.oldest;
  const writes = listOf(write, ...head.writes);
  return new Head(undefined, writes, head.fence, oldest, head.spilled, recovered ? commitTs : head.recovered);
}

/** In place of a literal, for the reason that `Head` is a class. */
function listOf(...writes: Write[]): Write[] {
  return writes;
}
