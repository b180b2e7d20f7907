import { createHistogram } from "node:perf_hooks";
import type { Latency } from "../wire.js";

/** Percentiles to two figures, in memory that does not grow. */
export class Durations {
  private readonly microseconds = createHistogram({ figures: 2 });

  get count(): number {
    return this.microseconds.count;
  }

  record(durationMs: number): void {
    this.microseconds.record(Math.max(1, Math.round(durationMs * 1000)));
  }

  latency(): Latency {
    const at = (percent: number): number | null => (this.count ? this.microseconds.percentile(percent) / 1000 : null);
    return { medianMs: at(50), p99Ms: at(99) };
  }

  reset(): void {
    this.microseconds.reset();
  }
}
