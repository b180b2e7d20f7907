import { hasCode } from "../base/errors.js";
import { type Cell, cellOfKey } from "../encoding/cell.js";
import { acceptHead, type HeadPage, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Scan } from "../store/contract.js";

/** A page of heads, in which one that is damaged does not hide the others. */
export async function readSoundHeads(session: Session, scan: Scan): Promise<HeadPage & { damaged: Cell[] }> {
  const { records, more } = await session.call(scan);
  const heads: StoredHead[] = [];
  const damaged: Cell[] = [];
  for (const record of records) {
    try {
      heads.push(await acceptHead(session, cellOfKey(record), record));
    } catch (error) {
      if (!hasCode(error, "CORRUPT")) throw error;
      damaged.push(cellOfKey(record));
    }
  }
  const last = more ? records.at(-1) : undefined;
  return { heads, damaged, edge: last && cellOfKey(last).key };
}
