import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Put, Revision, ScanRow } from "../store/contract.js";
import type { Session } from "./session.js";
import type { Counters } from "./telemetry.js";

/** What a client has done since it opened, for the dashboard. */
export type Work = Pick<Counters, "commits" | "conflicts" | "observerRuns" | "rolledForward" | "rolledBack">;

/** A record by which a client or a worker says that it is alive. It lapses unless it is renewed. */
export interface Presence<Body> {
  readonly wallMs: number;
  readonly lifeMs: number;
  readonly body: Body;
  readonly work?: Work;
}

export interface Present<Body> {
  readonly name: string;
  readonly revision: Revision;
  readonly body: Body;
}

export function putPresence<Body>(row: string, name: string, presence: Presence<Body>): Put {
  return { kind: "put", row, column: name, value: encodeJson(presence) };
}

/** Who is alive, in the order of their names. Lapsed records are removed on the way. */
export async function whoIsPresent<Body>(session: Session, row: string): Promise<Present<Body>[]> {
  const { runtime, tuning } = session.client;
  const limit = tuning.pageRecords;
  const scan: ScanRow = { kind: "scanRow", row, start: "", end: undefined, reverse: false, limit, keysOnly: false };
  const present: Present<Body>[] = [];
  for await (const records of session.pages(scan)) {
    const now = runtime.wallMs();
    const upkeep = records.map(async ({ column, value, revision }) => {
      const presence = decodeHint<Presence<Body>>(value);
      if (!presence || now - presence.wallMs > presence.lifeMs) return session.remove({ row, column, revision });
      present.push({ name: column, revision, body: presence.body });
      if (presence.wallMs - now <= presence.lifeMs) return undefined;
      // Written by a clock that runs far ahead: it would outlive its writer by as much.
      const redated = encodeJson({ ...presence, wallMs: now });
      return session.call({ kind: "swap", row, column, expected: revision, value: redated });
    });
    await Promise.all(upkeep);
  }
  return present;
}
