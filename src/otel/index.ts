import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { type MeterProvider, metrics, type TracerProvider, trace } from "@opentelemetry/api";
import {
  demoNamespace,
  type Enclosure,
  enclosureChannel,
  type TelemetryEvent,
  telemetryChannel,
} from "../io/telemetry.js";
import { checkOptions, oneOf } from "../transaction/options.js";
import { metricsRecorder } from "./metrics.js";
import { encloseInSpan, recordSpan } from "./spans.js";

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
  const tracer = (options.tracerProvider ?? trace).getTracer(scope);
  const record = metricsRecorder((options.meterProvider ?? metrics).getMeter(scope));
  const stops = [
    listen<Enclosure>(enclosureChannel, (enclosure) => encloseInSpan(tracer, enclosure)),
    listen<TelemetryEvent>(telemetryChannel, (event) => {
      record(event);
      if (event.kind === "stage" && detail === "stages") recordSpan(tracer, event);
    }),
  ];
  return {
    disable() {
      for (const stop of stops) stop();
    },
  };
}

function listen<Message extends { namespace: string }>(name: string, handle: (message: Message) => void): () => void {
  const listener = (message: unknown): void => {
    if (!(message as Message).namespace.startsWith(demoNamespace)) handle(message as Message);
  };
  subscribe(name, listener);
  return () => unsubscribe(name, listener);
}
