import { changedSince, type Head, type Lock, lockOf, type Timestamp } from "./head.js";

export type PrewriteVerdict =
  | { readonly kind: "write"; readonly head: Head }
  /** An older transaction is waiting for the cell. `head` is the result of not letting it go first. */
  | { readonly kind: "reserved"; readonly head: Head }
  | { readonly kind: "locked"; readonly lock: Lock }
  | { readonly kind: "done" }
  | { readonly kind: "fenced" }
  | { readonly kind: "changed" };

/** Places `lock`. A lock that changes nothing accepts newer writes, since its owner can move its snapshot. */
export function prewrite(head: Head, lock: Lock, snapshotTs: Timestamp): PrewriteVerdict {
  const own = lockOf(head, lock.startTs);
  if (own) {
    // The reply to an earlier try was lost, or we hold the cell already.
    if (own.sequence >= lock.sequence || lock.change.kind === "lock") return { kind: "done" };
    // No fence blocks an upgrade, and the readers who passed the old lock still count on their push.
    return { kind: "write", head: { ...head, lock: { ...lock, pushed: own.pushed, seals: own.seals } } };
  }
  // A resolver gave up on us while this call was on its way.
  if (lock.startTs <= head.fence) return { kind: "fenced" };
  if (lock.change.kind !== "lock" && changedSince(head, snapshotTs)) return { kind: "changed" };
  if (head.lock) return { kind: "locked", lock: head.lock };
  if (head.reservedBy === 0 || head.reservedBy > lock.firstTs) return { kind: "write", head: { ...head, lock } };
  return { kind: head.reservedBy === lock.firstTs ? "write" : "reserved", head: { ...head, lock, reservedBy: 0 } };
}

/** Asks younger transactions to leave the cell to `firstTs` once it is free, unless an older one has asked. */
export function reserve(head: Head, firstTs: Timestamp): Head | undefined {
  return head.reservedBy === 0 || head.reservedBy > firstTs ? { ...head, reservedBy: firstTs } : undefined;
}
