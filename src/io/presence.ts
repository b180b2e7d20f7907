import { scanWholeRow } from "../encoding/keys.js";
import type { Presence } from "../encoding/presence-record.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Revision } from "../store/contract.js";
import { storeTimeMs } from "./clock.js";
import type { Session } from "./session.js";

export interface Present<Body> {
  readonly name: string;
  readonly revision: Revision;
  readonly body: Body;
}

/** Who is alive, in the order of their names. Lapsed records are removed on the way, unless they are renewed within `graceMs`. */
export async function whoIsPresent<Body>(
  session: Session,
  row: string,
  graceMs: (lapsed: Presence<Body>) => number = () => 0,
): Promise<Present<Body>[]> {
  const { tuning } = session.client;
  const present: Present<Body>[] = [];
  for await (const records of session.pages(scanWholeRow(row, tuning.pageRecords))) {
    const now = await storeTimeMs(session);
    const upkeep = records.map(async ({ column, value, revision }) => {
      const presence = decodeHint<Presence<Body>>(value);
      if (!presence) return session.remove({ row, column, revision });
      if (now - presence.wallMs > presence.lifeMs) {
        const waitMs = graceMs(presence);
        if (waitMs > 0) await session.sleep(waitMs);
        if ((await session.remove({ row, column, revision })) || waitMs === 0) return undefined;
      }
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

/** The records of a row that have not lapsed, by name. Unlike `whoIsPresent`, it removes none. */
export async function readPresent<Body>(session: Session, row: string): Promise<Map<string, Presence<Body>>> {
  const { tuning } = session;
  const nowMs = await storeTimeMs(session);
  const present = new Map<string, Presence<Body>>();
  for await (const records of session.pages(scanWholeRow(row, tuning.pageRecords))) {
    for (const { column, value } of records) {
      const presence = decodeHint<Presence<Body>>(value);
      if (presence && nowMs - presence.wallMs <= presence.lifeMs) present.set(column, presence);
    }
  }
  return present;
}
