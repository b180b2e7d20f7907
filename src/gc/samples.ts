import type { Timestamp } from "../protocol/head.js";

/** Every timestamp up to `ts` had been given out by `wallMs`. Samples turn a retention into a timestamp. */
export interface Sample {
  readonly wallMs: number;
  readonly ts: Timestamp;
}

const maxSamples = 64;

/** Adds the newest sample, and forgets those from a clock that ran ahead and those that no pass can use. */
export function addSample(samples: readonly Sample[], newest: Sample, safePoint: Timestamp): Sample[] {
  const kept = [...samples.filter(({ wallMs, ts }) => wallMs <= newest.wallMs && ts >= safePoint), newest];
  if (kept.length <= maxSamples) return kept;
  // Drop the one whose neighbours are closest, so that the rest stay spread out.
  const gaps = kept.map((_, index) => (kept[index + 1]?.wallMs ?? Infinity) - (kept[index - 1]?.wallMs ?? -Infinity));
  return kept.toSpliced(gaps.indexOf(Math.min(...gaps)), 1);
}

/** The greatest timestamp known to have been given out by `wallMs`, or 0. */
export function timestampAt(samples: readonly Sample[], wallMs: number): Timestamp {
  return Math.max(0, ...samples.filter((sample) => sample.wallMs <= wallMs).map((sample) => sample.ts));
}
