import { type Footprint, footprintOf } from "./footprint.js";
import { forgetDiscardedReads } from "./groups.js";
import { type Anomaly, type Attempt, type List, sameList, show } from "./history.js";
import { findDisorder, type Observation } from "./order.js";
import { type Commits, Versions } from "./versions.js";

export interface Judgement {
  /** Empty if the history is right. */
  anomalies: Anomaly[];
  /** Reads that were tied to one version and checked. */
  reads: number;
  /** Reads of an absent cell that several deletes could explain. They order nothing. */
  ambiguousReads: number;
}

/**
 * Judges a history for strong snapshot isolation, and its serializable attempts for strict serializability.
 * `inspect` is shown what each did, unless one has already been found at fault.
 * Of several records with one id the last counts. Failed attempts are held to one consistent snapshot too.
 */
export function check(records: Iterable<Attempt>, inspect?: (footprints: Footprint[]) => void): Judgement {
  const attempts = [...new Map(Array.from(records, (attempt) => [attempt.id, attempt])).values()];
  const anomalies: Anomaly[] = [];
  const cells = new Set<string>();
  for (const { operations } of attempts) {
    for (const operation of operations) if (operation.kind === "write") cells.add(operation.cell);
  }
  const sortedCells = [...cells].sort();
  const footprints = attempts.map((attempt) => footprintOf(attempt, sortedCells, anomalies));
  forgetDiscardedReads(footprints);
  const sources = traceReads(footprints, anomalies);
  const commits = findCommits(footprints, sources, anomalies);
  if (anomalies.length > 0) return { anomalies, reads: 0, ambiguousReads: 0 };

  inspect?.(footprints);
  const fresh = footprints.filter(({ attempt }) => !attempt.past);
  const judgement = judgeOrder(fresh, sources, commits);
  if (judgement.anomalies.length > 0 || fresh.length === footprints.length) return judgement;
  // An async commit may be given a timestamp later than its acknowledgement, which only past snapshots can tell.
  for (const writer of commits.keys()) if (writer.attempt.async) commits.set(writer, Infinity);
  return judgeOrder(footprints, sources, commits);
}

/** For each reader, who wrote each list that it read. */
type Sources = Map<Footprint, Map<string, Footprint>>;

function hasFailed({ outcome, verdicts }: Attempt): boolean {
  return outcome === "failed" || verdicts?.[0]?.answer === "aborted";
}

function traceReads(footprints: readonly Footprint[], anomalies: Anomaly[]): Sources {
  const writers = new Map<string | undefined, Footprint>();
  for (const writer of footprints)
    for (const list of writer.writes.values()) if (list) writers.set(list.at(-1), writer);
  const sources: Sources = new Map();
  for (const reader of footprints) {
    const byCell = new Map<string, Footprint>();
    sources.set(reader, byCell);
    for (const [cell, list] of reader.reads) {
      if (list === null) continue;
      const writer = writers.get(list.at(-1));
      const flaw = flawOf(cell, list, writer);
      if (flaw) {
        const message = `${reader.attempt.id} read ${cell} as ${show(list)}, ${flaw.why}`;
        anomalies.push({ kind: flaw.kind, message, attempts: [reader, writer ?? reader].map(idOf) });
      } else byCell.set(cell, writer as Footprint);
    }
  }
  return sources;
}

function flawOf(cell: string, list: List, writer?: Footprint): { kind: Anomaly["kind"]; why: string } | undefined {
  if (!writer || !sameList(writer.writes.get(cell) ?? null, list)) {
    if (new Set(list).size < list.length) return { kind: "doubled-write", why: "which holds an element twice" };
    return { kind: "garbage-read", why: "which no transaction left there" };
  }
  if (!hasFailed(writer.attempt)) return undefined;
  return { kind: "aborted-read", why: `but ${writer.attempt.id} was reported to have failed` };
}

function findCommits(footprints: readonly Footprint[], sources: Sources, anomalies: Anomaly[]): Commits {
  const commits: Commits = new Map();
  for (const byCell of sources.values()) for (const writer of byCell.values()) commits.set(writer, Infinity);
  for (const footprint of footprints) {
    const { id, outcome, ended = Infinity, verdicts = [] } = footprint.attempt;
    if (verdicts.some(({ answer }) => answer !== verdicts[0]?.answer)) {
      anomalies.push({ kind: "outcome-changed", message: `${id} was called committed and aborted`, attempts: [id] });
    }
    if (footprint.writes.size === 0) continue;
    if (outcome === "committed") commits.set(footprint, ended);
    else if (verdicts[0]?.answer === "committed") commits.set(footprint, verdicts[0].at);
  }
  return commits;
}

function judgeOrder(footprints: readonly Footprint[], sources: Sources, commits: Commits): Judgement {
  let seen = observe(footprints, sources, commits);
  // A delete that alone explains an absence has committed, and so have the other writes of its transaction.
  const known = commits.size;
  for (const { version } of seen.observations) {
    if (version.writer && !commits.has(version.writer)) commits.set(version.writer, Infinity);
  }
  if (commits.size > known) seen = observe(footprints, sources, commits);

  const { cells, observations, ambiguousReads } = seen;
  const anomaly = findLostUpdate(observations, commits) ?? findDisorder(footprints, commits, cells, observations);
  return { anomalies: anomaly ? [anomaly] : [], reads: observations.length, ambiguousReads };
}

function observe(footprints: readonly Footprint[], sources: Sources, commits: Commits) {
  const writersOf = new Map<string, Footprint[]>();
  for (const writer of footprints) {
    if (hasFailed(writer.attempt)) continue;
    for (const cell of writer.writes.keys()) {
      if (!writersOf.get(cell)?.push(writer)) writersOf.set(cell, [writer]);
    }
  }
  const cells = new Map(Array.from(writersOf, ([cell, writers]) => [cell, new Versions(cell, writers, commits)]));
  const observations: Observation[] = [];
  let ambiguousReads = 0;
  for (const reader of footprints) {
    const byCell = sources.get(reader) as Map<string, Footprint>;
    for (const cell of reader.reads.keys()) {
      const versions = cells.get(cell);
      if (!versions) continue;
      const writer = byCell.get(cell);
      const [version, other] = writer ? [versions.byWriter.get(writer)] : versions.absencesFor(reader, byCell.values());
      if (version && !other) observations.push({ reader, cell, version });
      else ambiguousReads++;
    }
  }
  return { cells, observations, ambiguousReads };
}

/** Also adds what the overwrites prove: whoever replaces the version that it read comes right after it. */
function findLostUpdate(observations: readonly Observation[], commits: Commits): Anomaly | undefined {
  const overwriters = new Map<object, Footprint>();
  for (const { reader, cell, version } of observations) {
    if (!commits.has(reader) || !reader.writes.has(cell)) continue;
    const rival = overwriters.get(version);
    if (rival) {
      const attempts = [rival, reader].map(idOf);
      const message = `${attempts.join(" and ")} both replaced ${show(reader.reads.get(cell) ?? null)} in ${cell}`;
      return { kind: "lost-update", message, attempts };
    }
    overwriters.set(version, reader);
    const { finished } = reader.attempt;
    if (finished <= version.to) version.next.push({ writer: reader, from: finished, to: finished, next: [] });
  }
  return undefined;
}

function idOf({ attempt }: Footprint): string {
  return attempt.id;
}
