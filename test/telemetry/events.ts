import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { type TelemetryEvent, telemetryChannel } from "percolator-kv";
import { onTestFinished } from "vitest";

/** Every event from now to the end of the test. */
export function recordEvents() {
  const events: TelemetryEvent[] = [];
  const listener = (event: unknown) => events.push(event as TelemetryEvent);
  subscribe(telemetryChannel, listener);
  onTestFinished(() => void unsubscribe(telemetryChannel, listener));
  return events;
}
