import { type Head, type Lock, withLock } from "./head.js";

/**
 * Lets readers pass a pending transaction. Its owner cannot commit without sealing the primary, and takes its
 * commitTs after that, so above the snapshot of everyone who saw the push. One push thus serves all readers.
 */
export function push(head: Head, lock: Lock): Head {
  return withLock(head, { ...lock, pushed: true });
}

/** The owner's answer to a push. Readers leave a sealed lock alone for `sealedMs`. */
export function seal(head: Head, lock: Lock, wallMs: number): Head {
  return renew(head, { ...lock, pushed: false, seals: lock.seals + 1 }, wallMs);
}

/** Doubles with each seal, so a slow owner gets through in the end, yet a dead one holds readers up only briefly. */
export function sealedMs(lock: Lock): number {
  return lock.seals === 0 ? 0 : 25 * 2 ** lock.seals;
}

/** A heartbeat. It changes the lock even if the owner's clock has gone back, for those who watch it. */
export function renew(head: Head, lock: Lock, wallMs: number): Head {
  return withLock(head, { ...lock, wallMs: Math.max(wallMs, lock.wallMs + 1) });
}
