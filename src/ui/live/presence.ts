import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { decodeHint } from "../../encoding/record.js";
import type { Presence } from "../../io/presence.js";

/** The records of a row that have not lapsed, by name. Unlike `whoIsPresent`, it removes none. */
export async function readPresent<Body>(db: Database, row: string): Promise<Map<string, Presence<Body>>> {
  const { runtime, tuning } = db.client;
  const present = new Map<string, Presence<Body>>();
  const range = { row, start: "", end: undefined, reverse: false, limit: tuning.pageRecords, keysOnly: false };
  for await (const records of sessionOf(db).pages({ kind: "scanRow", ...range })) {
    for (const { column, value } of records) {
      const presence = decodeHint<Presence<Body>>(value);
      if (presence && runtime.wallMs() - presence.wallMs <= presence.lifeMs) present.set(column, presence);
    }
  }
  return present;
}
