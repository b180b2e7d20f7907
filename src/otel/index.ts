import { channel } from "node:diagnostics_channel";
import { type MeterProvider, metrics, type TracerProvider, trace } from "@opentelemetry/api";
import { demoNamespace, type TelemetryEvent, telemetryChannel } from "../client/telemetry.js";
import { checkOptions, oneOf } from "../transaction/options.js";
import { metricsRecorder } from "./metrics.js";
import { Spans } from "./spans.js";

export interface InstrumentOptions {
  /** Default: the global one. */
  tracerProvider?: TracerProvider | undefined;
  /** Default: the global one, which must be registered before this call. */
  meterProvider?: MeterProvider | undefined;
  /** `"stages"`, the default, adds a span for each read and commit phase to those of transactions and observer runs. */
  spans?: "stages" | "transactions" | undefined;
}

export interface Instrumentation {
  /** Records nothing further. */
  disable(): void;
}

const scope = "percolator-kv";

/** Records OpenTelemetry spans and metrics for every database of this thread. Call it once. */
export function instrument(options: InstrumentOptions = {}): Instrumentation {
  checkOptions(options, ["tracerProvider", "meterProvider", "spans"]);
  const detail = oneOf("spans", options.spans ?? "stages", ["stages", "transactions"]);
  const spans = new Spans((options.tracerProvider ?? trace).getTracer(scope), detail);
  const record = metricsRecorder((options.meterProvider ?? metrics).getMeter(scope));
  const isDemo = (event: TelemetryEvent): boolean => event.namespace.startsWith(demoNamespace);
  const listener = (message: unknown): void => {
    const event = message as TelemetryEvent;
    if (isDemo(event)) return;
    record(event);
    if (event.kind === "stage") spans.end(event);
  };

  const events = channel(telemetryChannel);
  events.bindStore(spans.enclosing, (message) => {
    const event = message as TelemetryEvent & { kind: "start" };
    return isDemo(event) ? undefined : spans.start(event);
  });
  events.subscribe(listener);
  return {
    disable() {
      events.unsubscribe(listener);
      events.unbindStore(spans.enclosing);
      spans.enclosing.disable();
    },
  };
}
