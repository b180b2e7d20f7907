import type { Counter, Meter } from "@opentelemetry/api";
import type { TelemetryEvent } from "../io/telemetry.js";
import { attributesOf } from "./attributes.js";

/** The SDK's own buckets suit milliseconds, and would put every duration in seconds into the first. */
const bucketsSeconds = [
  0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30,
];

/** One histogram for all stages, and a counter for each counter of `db.stats()`. */
export function metricsRecorder(meter: Meter): (event: TelemetryEvent) => void {
  const durations = meter.createHistogram("percolator.stage.duration", {
    description: "How long a stage of a transaction or an observer run took",
    unit: "s",
    advice: { explicitBucketBoundaries: bucketsSeconds },
  });
  const counters: Record<string, Counter> = {};
  return (event) => {
    if (event.kind === "stage") durations.record(event.durationMs / 1000, attributesOf(event));
    if (event.kind !== "count") return;
    const name = event.counter;
    counters[name] ??= meter.createCounter(`percolator.${name.replace(/[A-Z]/g, "_$&").toLowerCase()}`);
    counters[name].add(1, attributesOf(event));
  };
}
