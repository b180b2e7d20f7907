import { type Head, isPut, type Timestamp, writeAt } from "./head.js";

export type PruneVerdict = { kind: "keep" } | { kind: "remove" } | { kind: "write"; head: Head };

/** Drops what no snapshot at or above `pruneBelow` can see. In a `retired` head, a put counts as dead too. */
export function prune(head: Head, pruneBelow: Timestamp, retired: boolean): PruneVerdict {
  const floor = writeAt(head.writes, pruneBelow);
  const writes = head.writes.filter((write) => write.commitTs > pruneBelow || write === floor);
  const live = writes.some((write) => write !== floor || (isPut(write.change) && !retired));
  // A fence at or above the line still holds off a transaction that could otherwise commit.
  if (!live && !head.lock && head.fence < pruneBelow) return { kind: "remove" };
  return writes.length < head.writes.length ? { kind: "write", head: { ...head, writes } } : { kind: "keep" };
}
