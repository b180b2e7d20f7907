import type { Attributes } from "@opentelemetry/api";
import type { Stage, StageOutcome } from "../io/telemetry.js";
import type { ServerAddress } from "../store/contract.js";

interface Subject {
  readonly namespace: string;
  readonly stage?: Stage;
  readonly observer?: string | undefined;
  readonly server?: ServerAddress | undefined;
  readonly outcome?: StageOutcome;
}

/** The client's name is left out: it is random, so every restart would begin new time series. */
export function attributesOf({ namespace, stage, observer, server, outcome = "ok" }: Subject): Attributes {
  const attributes: Attributes = { "db.system.name": "percolator-kv", "db.namespace": namespace };
  if (stage) attributes["db.operation.name"] = stage;
  if (server) attributes["server.address"] = server.address;
  if (server?.port !== undefined) attributes["server.port"] = server.port;
  if (observer !== undefined) attributes["percolator.observer"] = observer;
  if (outcome !== "ok") attributes["error.type"] = outcome;
  return attributes;
}
