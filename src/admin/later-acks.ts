// Notifications are in no snapshot. What a run has served since one was taken shows only in the ack that it wrote.
import { type Ack, decodeAck } from "../encoding/ack.js";
import { headRow } from "../encoding/cell.js";
import { ackTable } from "../encoding/keys.js";
import { headsAndGravesSince } from "../io/graves.js";
import type { StoredHead } from "../io/heads.js";
import { segmentsAbove } from "../io/history.js";
import { changedSince, type Write } from "../protocol/head.js";
import { Reader, Version } from "../read/reader.js";

/** The heads of an observer's acks, and then their graves, if those may hold a write from after the reader's snapshot. */
export function ackPages({ session, ts }: Reader, observerId: string): AsyncGenerator<StoredHead[]> {
  return headsAndGravesSince(session, headRow(ackTable(observerId), ""), ts);
}

/** Whether a run that committed after the reader's snapshot wrote such an ack to this head or grave. */
export async function hasLaterAck(
  { session, ts }: Reader,
  found: StoredHead,
  isMeant: (ack: Ack) => boolean,
): Promise<boolean> {
  if (!found.head.lock && !changedSince(found.head, ts)) return false;
  const later = new Reader(session, await session.now(), undefined, "past");
  const stored = await later.settled(found);
  const anyMeant = async (writes: readonly Write[]): Promise<boolean> => {
    for (const write of writes.filter(({ commitTs }) => commitTs > ts)) {
      const bytes = await later.value(new Version(stored, write));
      if (bytes && isMeant(decodeAck(bytes, write.commitTs))) return true;
    }
    return false;
  };
  if (stored.head.spilled > 0)
    for await (const writes of segmentsAbove(session, stored.cell, ts)) if (await anyMeant(writes)) return true;
  return anyMeant(stored.head.writes);
}
