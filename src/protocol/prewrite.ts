import { changedSince, type Head, type Lock, lockOf, type Timestamp, withLock } from "./head.js";

class Place {
  readonly kind = "place";

  constructor(readonly head: Head) {}
}

export type PrewriteVerdict =
  | Place
  | { readonly kind: "upgrade"; readonly head: Head }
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
    return { kind: "upgrade", head: withLock(head, { ...lock, pushed: own.pushed, seals: own.seals }) };
  }
  // A resolver gave up on us while this call was on its way.
  if (lock.startTs <= head.fence) return { kind: "fenced" };
  if (lock.change.kind !== "lock" && changedSince(head, snapshotTs)) return { kind: "changed" };
  if (head.lock) return { kind: "locked", lock: head.lock };
  return new Place(withLock(head, lock));
}
