import { type Head, type Timestamp, type Write, writeAt } from "./head.js";

/**
 * A run of a cell's history. It holds every put and delete from its last write up to `until`, which stays true
 * whether or not the head that it was cut from was ever replaced. So a stray or late segment misleads nobody.
 */
export interface Segment {
  /** The commitTs of the next newer write. */
  readonly until: Timestamp;
  /** Newest first. */
  readonly writes: readonly Write[];
}

export interface HeadLimits {
  readonly headWrites: number;
  readonly inlineBytes: number;
}

/** If the head is too full to take another write: what must go to history, and the head once that is stored. */
export function spill(head: Head, limits: HeadLimits): { segment: Segment; head: Head } | undefined {
  if (head.writes.length < limits.headWrites && inlineBytes(head.writes) <= limits.inlineBytes) return undefined;
  const [newest, ...older] = head.writes;
  if (!newest || !older[0]) return undefined;
  // However many unchanged primaries follow it, the newest put or delete stays in the head.
  const current = newest.change.kind === "lock" ? writeAt(older, Infinity) : undefined;
  const { lock, fence, oldest, recovered } = head;
  const writes = current ? [newest, current] : [newest];
  // If nothing leaves the head, an earlier segment may have this one's key, and hold commit records that it lacks.
  if (writes.length === head.writes.length) return undefined;
  return {
    segment: { until: newest.commitTs, writes: older },
    head: { lock, writes, fence, oldest, spilled: older[0].commitTs, recovered },
  };
}

function inlineBytes(writes: readonly Write[]): number {
  let bytes = 0;
  for (const { change } of writes) if (change.kind === "put") bytes += change.end - change.start;
  return bytes;
}
