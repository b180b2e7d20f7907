import type { Footprint } from "./footprint.js";
import { type Attempt, sameList } from "./history.js";

/** By when an attempt had its place in the order. A member of a group has it at the group's commit. */
export function placedBy({ attempt, pinned }: Footprint): number {
  if (!attempt.peers) return pinned;
  if (attempt.outcome === "unknown") return Infinity;
  return reachedCaller(attempt) ? (attempt.ended as number) : pinned;
}

/**
 * A run in a group sees its peers' writes before they commit. If nothing came of that run, this forgets those reads.
 * All others stand: those behind a result, a function's own error, a verdict of `db.outcome`, or a write that shows.
 */
export function forgetDiscardedReads(footprints: readonly Footprint[]): void {
  const members = footprints.filter(({ attempt }) => attempt.peers);
  if (members.length === 0) return;
  const byId = new Map(footprints.map((footprint) => [footprint.attempt.id, footprint]));
  const seen = new Set<string | undefined>();
  const noteReads = ({ reads }: Footprint) => {
    for (const list of reads.values()) if (list) seen.add(list.at(-1));
  };
  for (const footprint of footprints) if (!footprint.attempt.peers) noteReads(footprint);
  // A run finishes after all whose writes it saw.
  for (const member of members.sort((a, b) => b.attempt.finished - a.attempt.finished)) {
    const { attempt, reads, writes } = member;
    if (!reachedCaller(attempt) && ![...writes.values()].some((list) => list && seen.has(list.at(-1)))) {
      for (const [cell, list] of (attempt.peers as string[]).flatMap((id) => [...(byId.get(id)?.writes ?? [])])) {
        if (reads.has(cell) && sameList(reads.get(cell) ?? null, list)) reads.delete(cell);
      }
    }
    noteReads(member);
  }
}

function reachedCaller({ outcome, heard, verdicts }: Attempt): boolean {
  return outcome === "committed" || heard === true || verdicts?.[0]?.answer === "committed";
}
