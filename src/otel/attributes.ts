import type { Attributes } from "@opentelemetry/api";
import type { TelemetryEvent } from "../client/telemetry.js";

/** The client's name is left out: it is random, so every restart would begin new time series. */
export function attributesOf(event: TelemetryEvent): Attributes {
  const attributes: Attributes = { "db.system.name": "percolator-kv", "db.namespace": event.namespace };
  if (event.kind === "count") return attributes;
  attributes["db.operation.name"] = event.stage;
  if (event.observer !== undefined) attributes["percolator.observer"] = event.observer;
  if (event.kind === "stage" && event.outcome !== "ok") attributes["error.type"] = event.outcome;
  return attributes;
}
