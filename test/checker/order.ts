import type { Footprint } from "./footprint.js";
import { type Edge, Graph } from "./graph.js";
import { placedBy } from "./groups.js";
import type { Anomaly } from "./history.js";
import type { Commits, Version, Versions } from "./versions.js";

/** A read whose version is known. */
export interface Observation {
  reader: Footprint;
  cell: string;
  version: Version;
}

/** Why one event precedes another. */
type Reason = { kind: "own" } | { kind: "seen" | "overwritten" | "missed" | "relied"; cell: string };

/**
 * Each attempt is two events, its snapshot and its commit. The history is right if they can all be put in one order
 * that agrees with real time, in which every read sees the last commit before its snapshot, writers of a cell do not
 * overlap, and what a writer locked or read serializably still holds at its commit.
 */
export function findDisorder(
  footprints: readonly Footprint[],
  commits: Commits,
  cells: ReadonlyMap<string, Versions>,
  observations: readonly Observation[],
): Anomaly | undefined {
  const graph = new Graph<Reason>();
  const owners: string[] = [];
  const snapshotOf = new Map<Footprint | undefined, number>();
  const commitOf = new Map<Footprint | undefined, number>();
  const precedes = (from: number | undefined, to: number | undefined, reason?: Reason) => {
    if (from !== undefined && to !== undefined) graph.addEdge(from, to, reason);
  };

  for (const footprint of footprints) {
    const { id, began, finished } = footprint.attempt;
    snapshotOf.set(footprint, graph.addEvent(began, placedBy(footprint)));
    owners.push(id);
    const visibleFrom = commits.get(footprint);
    if (visibleFrom === undefined) continue;
    commitOf.set(footprint, graph.addEvent(finished, visibleFrom));
    owners.push(id);
    precedes(snapshotOf.get(footprint), commitOf.get(footprint), { kind: "own" });
  }
  const byId = new Map(footprints.map((footprint) => [footprint.attempt.id, footprint]));
  for (const footprint of footprints) {
    for (const id of footprint.attempt.holds ?? []) precedes(commitOf.get(byId.get(id)), snapshotOf.get(footprint));
  }
  for (const [cell, versions] of cells) {
    for (const { writer, next } of versions.byWriter.values()) {
      for (const later of next)
        precedes(commitOf.get(writer), snapshotOf.get(later.writer), { kind: "overwritten", cell });
    }
  }
  for (const { reader, cell, version } of observations) {
    precedes(commitOf.get(version.writer), snapshotOf.get(reader), { kind: "seen", cell });
    for (const { writer } of version.next) {
      if (writer === reader) continue;
      precedes(snapshotOf.get(reader), commitOf.get(writer), { kind: "missed", cell });
      if (reader.attempt.serializable || reader.locked.has(cell)) {
        precedes(commitOf.get(reader), commitOf.get(writer), { kind: "relied", cell });
      }
    }
  }
  const cycle = graph.findCycle();
  return cycle && explain(cycle, owners);
}

function explain(cycle: Edge<Reason>[], owners: readonly string[]): Anomaly {
  const sentences: string[] = [];
  const attempts = new Set<string>();
  let earlier = "";
  for (const { from, to, reason } of cycle) {
    earlier = owners[from] ?? earlier;
    attempts.add(earlier);
    const later = owners[to];
    if (later !== undefined && reason?.kind !== "own") sentences.push(sentence(earlier, later, reason));
  }
  const kinds = cycle.map(({ reason }) => reason?.kind ?? "time");
  return { kind: classify(kinds), message: sentences.join("; "), attempts: [...attempts] };
}

function sentence(earlier: string, later: string, reason: Exclude<Reason, { kind: "own" }> | undefined): string {
  switch (reason?.kind) {
    case undefined:
      return `${earlier} came before ${later} in real time`;
    case "seen":
      return `${later} saw ${earlier}'s write of ${reason.cell}`;
    case "overwritten":
      return `${later} overwrote ${earlier}'s write of ${reason.cell}`;
    case "missed":
      return `${earlier} did not see ${later}'s write of ${reason.cell}`;
    case "relied":
      return `${earlier} committed as if ${later} had not yet written ${reason.cell}`;
  }
}

function classify(kinds: string[]): Anomaly["kind"] {
  if (kinds.includes("relied")) return "write-skew";
  if (kinds.includes("time")) return kinds.includes("missed") ? "stale-read" : "real-time-order";
  if (kinds.length > 2 || !kinds.includes("missed")) return "dependency-cycle";
  return kinds.includes("seen") ? "partial-read" : "lost-update";
}
