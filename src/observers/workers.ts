import { workersRow } from "../encoding/keys.js";
import { type Present, whoIsPresent } from "../io/presence.js";
import type { Session } from "../io/session.js";

/** What a worker says of itself. That of a worker of format 1 has neither field. */
export interface WorkerReport {
  /** The ids of the observers that it runs. */
  readonly observers?: readonly string[];
  /** For some of them, what is wrong. */
  readonly troubles?: readonly (readonly [observerId: string, message: string])[];
}

export function liveWorkers(session: Session): Promise<Present<WorkerReport>[]> {
  return whoIsPresent<WorkerReport>(session, workersRow);
}

/** By observer id. */
export async function workersTroubles(session: Session): Promise<Map<string, string>> {
  return new Map((await liveWorkers(session)).flatMap(({ body }) => body.troubles ?? []));
}
