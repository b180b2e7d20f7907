import { bisect } from "./bisect.js";
import type { Footprint } from "./footprint.js";

/**
 * One write of a cell. It precedes another for certain if its `to` is below the other's `from`.
 *
 * Of two committed writers of a cell, one commits before the other's snapshot. So writers that had their snapshot finish
 * in the order of their versions, and `from` and `to` are both that moment. One that neither waited for it nor read
 * may take it as late as it likes, and is placed only between its commit's call and its answer.
 */
export interface Version {
  /** None for the absence that every cell starts with. */
  writer: Footprint | undefined;
  from: number;
  to: number;
  /** The committed versions that come next for certain. */
  next: Version[];
}

/** The committed writers, each with the time from which every new snapshot must hold its writes. */
export type Commits = Map<Footprint, number>;

/** The order of one cell's versions. */
export class Versions {
  readonly byWriter = new Map<Footprint, Version>();
  private readonly initial: Version = { writer: undefined, from: -Infinity, to: -Infinity, next: [] };
  /** By time: the greatest `from` of the versions that must be visible by then. */
  private readonly floors: { at: number; from: number }[] = [];
  /** By `from`: the two deletes so far with the greatest `to`. */
  private readonly absences: { from: number; latest: Version[] }[] = [];

  /** `writers` are those that committed or may have. */
  constructor(cell: string, writers: readonly Footprint[], commits: Commits) {
    for (const writer of writers) {
      const from = writer.attempt.finished;
      const to = writer.pinned < Infinity ? from : (commits.get(writer) ?? Infinity);
      this.byWriter.set(writer, { writer, from, to, next: [] });
    }
    const all = [this.initial, ...[...this.byWriter.values()].sort((a, b) => a.from - b.from)];
    const committed = all.filter(({ writer }) => writer && commits.has(writer));
    for (const version of all) version.next = successors(version, committed);

    let latest: Version[] = [];
    for (const version of all) {
      if (version.writer?.writes.get(cell)) continue;
      latest = [version, ...latest].sort((a, b) => b.to - a.to).slice(0, 2);
      this.absences.push({ from: version.from, latest });
    }

    const visible = committed.map(({ writer, from }) => ({ at: commits.get(writer as Footprint) as number, from }));
    for (const floor of visible.sort((a, b) => a.at - b.at)) {
      if (floor.from > (this.floors.at(-1)?.from ?? -Infinity)) this.floors.push(floor);
    }
  }

  /** Up to two absences that the reader may have seen, given the writers whose other cells it saw. */
  absencesFor({ attempt, pinned }: Footprint, sources: Iterable<Footprint>): Version[] {
    let floor = this.floors[bisect(this.floors, ({ at }) => at >= attempt.began) - 1]?.from ?? -Infinity;
    for (const source of sources) floor = Math.max(floor, this.byWriter.get(source)?.from ?? floor);
    const { latest } = this.absences[bisect(this.absences, ({ from }) => from >= pinned) - 1] ?? {};
    const possible = latest?.filter(({ to }) => to >= floor) ?? [];
    // With none possible the read is wrong, and the edges of the nearest absence will show how.
    return possible.length > 0 ? possible : [latest?.[0] ?? this.initial];
  }
}

function successors(version: Version, committed: readonly Version[]): Version[] {
  const next: Version[] = [];
  let horizon = Infinity;
  for (let index = bisect(committed, ({ from }) => from > version.to); index < committed.length; index++) {
    const candidate = committed[index] as Version;
    if (candidate.from > horizon) break;
    next.push(candidate);
    horizon = Math.min(horizon, candidate.to);
  }
  return next;
}
