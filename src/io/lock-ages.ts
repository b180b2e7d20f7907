import type { Runtime } from "../base/runtime.js";
import type { Lock } from "../protocol/head.js";

const maxWatchedLocks = 10_000;

/** Judges how long ago an owner last touched its lock. A wrong answer costs time or an abort, never correctness. */
export class LockAges {
  private readonly firstSeenMs = new Map<string, number>();

  constructor(private readonly runtime: Runtime) {}

  /** By the wall clock or, in case the owner's runs ahead, by how long we have seen the lock unchanged. */
  ageMs(lock: Lock): number {
    return Math.max(this.runtime.wallMs() - lock.wallMs, this.watchedMs(lock));
  }

  watchedMs(lock: Lock): number {
    const now = this.runtime.elapsedMs();
    const key = `${lock.startTs}/${lock.wallMs}`;
    const since = this.firstSeenMs.get(key);
    if (since !== undefined) return now - since;
    if (this.firstSeenMs.size === maxWatchedLocks) this.firstSeenMs.clear();
    this.firstSeenMs.set(key, now);
    return 0;
  }

  expired(lock: Lock): boolean {
    return this.ageMs(lock) >= lock.ttlMs;
  }
}
