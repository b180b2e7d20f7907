import type { Ratio } from "../result.js";
import type { Spread } from "../statistics.js";

export const figureNames: Record<Ratio["figure"], string> = {
  rate: "rate",
  medianMs: "median latency",
  p99Ms: "99th percentile",
  heapBytes: "client heap",
};

/** To three significant digits; a dash where there is no figure. */
export function rounded(value: number | undefined): string {
  return value?.toLocaleString("en-US", { maximumSignificantDigits: 3 }) ?? "–";
}

export function withSpread({ median, low, high }: Spread): string {
  return `${rounded(median)} (${rounded(low)}–${rounded(high)})`;
}

export function ratioPhrase({ median, low, high }: Spread): string {
  return `${median.toFixed(2)}×${low === high ? "" : ` (${low.toFixed(2)}–${high.toFixed(2)})`}`;
}

export function percent(share: number): string {
  return `${(100 * share).toFixed(share < 0.095 ? 1 : 0)}%`;
}

export function targetPhrase({ target }: Ratio): string {
  return target ? `${target.bound} ${target.ratio}×: ${target.isMet ? "met" : "MISSED"}` : "none";
}
