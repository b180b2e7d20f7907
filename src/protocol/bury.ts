// A dead head leaves the scans' way before the retention is over: it moves to its cell's grave. A grave is a head too,
// with no lock, and stands for all the cell's earlier heads. Only those below the line need ever look at it.
import { changedSince, type Head, type Timestamp } from "./head.js";
import type { Segment } from "./spill.js";

/** Whether every snapshot at or above the line sees all its writes, and its fence holds off no name there. */
export function liesBelow(head: Head, line: Timestamp): boolean {
  return lastCommitTs(head) <= line && head.fence < line;
}

export function lastCommitTs(head: Head): Timestamp {
  return head.writes[0]?.commitTs ?? 0;
}

/** The grave with `head` in it, and what must go to history first. `undefined` if a later head is there already. */
export function bury(grave: Head, head: Head): { segment: Segment | undefined; grave: Head } | undefined {
  if (lastCommitTs(grave) > lastCommitTs(head)) return undefined;
  // Otherwise the grave is an earlier state of this same head, whose removal failed.
  const isEarlier = grave.oldest !== 0 && lastCommitTs(grave) < head.oldest;
  return {
    segment: isEarlier ? { until: head.oldest, writes: grave.writes } : undefined,
    grave: {
      ...head,
      fence: Math.max(grave.fence, head.fence),
      oldest: grave.oldest || head.oldest,
      spilled: Math.max(grave.spilled, head.spilled, isEarlier ? lastCommitTs(grave) : 0),
      recovered: Math.max(grave.recovered, head.recovered),
    },
  };
}

/** Whether the head has stood since `ts`, so that nothing later can be in the grave alone. */
export function reachesBackTo(head: Head, ts: Timestamp): boolean {
  return head.oldest !== 0 && head.oldest <= ts;
}

/** Whether the buried head would have refused a lock that was placed in its absence. */
export function refuses(grave: Head, startTs: Timestamp, snapshotTs: Timestamp): boolean {
  return grave.fence >= startTs || changedSince(grave, snapshotTs);
}
