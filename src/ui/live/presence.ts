import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { scanWholeRow } from "../../encoding/keys.js";
import type { Presence } from "../../encoding/presence-record.js";
import { decodeHint } from "../../encoding/record.js";
import { storeTimeMs } from "../../io/clock.js";

/** The records of a row that have not lapsed, by name. Unlike `whoIsPresent`, it removes none. */
export async function readPresent<Body>(db: Database, row: string): Promise<Map<string, Presence<Body>>> {
  const session = sessionOf(db);
  const nowMs = await storeTimeMs(session);
  const present = new Map<string, Presence<Body>>();
  for await (const records of session.pages(scanWholeRow(row, session.tuning.pageRecords))) {
    for (const { column, value } of records) {
      const presence = decodeHint<Presence<Body>>(value);
      if (presence && nowMs - presence.wallMs <= presence.lifeMs) present.set(column, presence);
    }
  }
  return present;
}
