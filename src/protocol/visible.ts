import { type Head, type Lock, type Timestamp, type Write, writeAt } from "./head.js";

/** The lock, if its transaction might commit at or below `ts`. */
export function blockingLock(head: Head, ts: Timestamp, ownTs: Timestamp | undefined): Lock | undefined {
  const { lock } = head;
  return lock && lock.startTs < ts && lock.startTs !== ownTs && lock.change.kind !== "lock" ? lock : undefined;
}

export type Visible = { kind: "write"; write: Write } | { kind: "in-history" } | { kind: "none" };

/** What a snapshot sees, once no lock is in its way. */
export function visible(head: Head, ts: Timestamp): Visible {
  const write = writeAt(head.writes, ts);
  if (write) return { kind: "write", write };
  return head.oldest !== 0 && head.oldest <= ts ? { kind: "in-history" } : { kind: "none" };
}

/** Whether a write above `ts` may have been acknowledged before `ts` was taken, and was recovered only later. */
export function mayMissAcknowledged(head: Head, ts: Timestamp): boolean {
  if (head.recovered <= ts) return false;
  return head.spilled > ts || head.writes.some((write) => write.recovered && write.startTs < ts && ts < write.commitTs);
}
