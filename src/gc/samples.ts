import type { Timestamp } from "../protocol/head.js";

/** What a clock showed. */
export interface Reading {
  readonly wallMs: number;
  /** The client whose clock it was. None for the store's. */
  readonly by?: string | undefined;
}

/** Every timestamp up to `ts` had been given out by the time of the reading. Samples turn a retention into a timestamp. */
export interface Sample extends Reading {
  readonly ts: Timestamp;
}

const maxSamples = 64;

/** Adds the newest sample, and forgets those that no pass can use. */
export function addSample(samples: readonly Sample[], newest: Sample, safePoint: Timestamp): Sample[] {
  const kept = [...samples.filter(({ ts }) => ts >= safePoint), newest];
  if (kept.length <= maxSamples) return kept;
  // Drop the one whose neighbours are closest, so that the rest stay spread out.
  const gaps = kept.map((_, at) => Math.abs((kept[at + 1]?.wallMs ?? Infinity) - (kept[at - 1]?.wallMs ?? -Infinity)));
  return kept.toSpliced(gaps.indexOf(Math.min(...gaps)), 1);
}

/** The greatest timestamp known to have been given out at least `ageMs` before `now`, or 0. */
export function timestampAged(samples: readonly Sample[], now: Reading, ageMs: number): Timestamp {
  const aged = samples.filter((sample, at) => leastAgeMs(sample, [...samples.slice(at + 1), now]) >= ageMs);
  return Math.max(0, ...aged.map(({ ts }) => ts));
}

/** A clock that is set wrong still measures its own intervals. Between clocks, each end of an interval takes two. */
function leastAgeMs(sample: Reading, later: readonly Reading[]): number {
  const now = later.at(-1) as Reading;
  const byOneClock = later.findLast(({ by }) => by === sample.by) ?? sample;
  const next = later.find(({ by }) => by !== sample.by)?.wallMs ?? Infinity;
  const latest = later.findLast(({ by }) => by !== now.by)?.wallMs ?? -Infinity;
  return Math.max(byOneClock.wallMs - sample.wallMs, Math.min(now.wallMs, latest) - Math.max(sample.wallMs, next));
}
