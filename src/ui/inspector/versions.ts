import { shownDeadline } from "../../admin/deadline.js";
import { sessionOf } from "../../admin/session.js";
import { bytesOf, type CellVersion, cellHistory } from "../../admin/versions.js";
import type { Database } from "../../api/database.js";
import { cellNamed } from "../../encoding/cell.js";
import { decodeValue } from "../../encoding/value.js";
import { readHead } from "../../io/heads.js";
import type { LockView, Place } from "../wire.js";
import { lockView } from "./locks.js";

/** A cell's lock, and its versions newest first. These include the change under a lock that has committed. */
export async function committedHistory(
  db: Database,
  place: Place,
): Promise<{ lock: LockView | undefined; versions: AsyncIterable<CellVersion> }> {
  const session = sessionOf(db);
  const found = await readHead(session, cellNamed(place));
  const lock = await lockView(session, found);
  const { versions: stored } = await cellHistory(db, place);
  async function* versions(): AsyncGenerator<CellVersion> {
    const held = found.head.lock;
    let belowTs = Infinity;
    if (held && lock?.commitTs !== undefined && held.change.kind !== "lock") {
      belowTs = lock.commitTs;
      const bytes = await bytesOf(session, found.cell, held, belowTs);
      const change = bytes ? "put" : "delete";
      yield {
        commitTs: belowTs,
        startTs: held.startTs,
        change,
        value: bytes && decodeValue(bytes),
        ...shownDeadline(held.change),
      };
    }
    for await (const version of stored) if (version.commitTs < belowTs) yield version;
  }
  return { lock, versions: versions() };
}
