import { workersRow } from "../encoding/keys.js";
import { readPresent } from "../io/presence.js";
import type { Session } from "../io/session.js";

/** What a worker says of itself. That of a worker of format 1 has none of the fields. */
export interface WorkerReport {
  /** The ids of the observers that it runs. */
  readonly observers?: readonly string[];
  /** Those that wait out a `RetryLater`, or back off. */
  readonly paused?: readonly string[];
  /** For some of them, what is wrong. */
  readonly troubles?: readonly (readonly [observerId: string, message: string])[];
}

/** By observer id. */
export async function workersTroubles(session: Session): Promise<Map<string, string>> {
  const workers = await readPresent<WorkerReport>(session, workersRow);
  return new Map([...workers.values()].flatMap(({ body }) => body.troubles ?? []));
}
