import { decodeAck } from "../encoding/ack.js";
import { type Cell, headRow } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { ackTable } from "../encoding/keys.js";
import { headsAndGravesSince } from "../io/graves.js";
import type { StoredHead } from "../io/heads.js";
import { segmentsAbove } from "../io/history.js";
import { pendingPages, type StoredNotification } from "../observers/pending.js";
import { demandOf } from "../observers/weak.js";
import { changedSince, type Timestamp, type Write } from "../protocol/head.js";
import { Reader, Version } from "../read/reader.js";
import type { BackupEntry } from "./backup-format.js";

/**
 * The cells for which the observer was owed a weak notification in the reader's snapshot. Such a notification is either
 * still there, or it went after a later run, whose ack tells of it. A cell may come more than once.
 */
export async function* weakEntries(reader: Reader, observer: Registration): AsyncGenerator<BackupEntry> {
  const { session } = reader;
  const entryOf = ({ row, column }: Cell): BackupEntry => ({
    kind: "notification",
    observer: observer.name,
    row,
    column,
  });
  for await (const page of pendingPages(session, observer)) {
    const owed = await Promise.all(page.map(({ records }) => Promise.all(records.map((each) => isOwed(reader, each)))));
    yield* page.filter((_, index) => owed[index]?.includes(true)).map(({ cell }) => entryOf(cell));
  }
  const later = new Reader(session, await session.now(), undefined, "past");
  for await (const acks of headsAndGravesSince(session, headRow(ackTable(observer.id), ""), reader.ts)) {
    const served = await Promise.all(acks.map((ack) => wasServedAfter(reader.ts, later, ack)));
    yield* acks.filter((_, index) => served[index]).map(({ cell }) => entryOf(cell));
  }
}

async function isOwed(reader: Reader, { notification: { weak } }: StoredNotification): Promise<boolean> {
  if (!weak) return false;
  const demand = await demandOf(reader.session, weak);
  return demand.kind === "run" && demand.ts <= reader.ts;
}

/** Whether a run that committed after the snapshot at `ts` served a weak notification from within it. */
async function wasServedAfter(ts: Timestamp, later: Reader, found: StoredHead): Promise<boolean> {
  const ack = await later.settled(found);
  if (!changedSince(ack.head, ts)) return false;
  const anyServed = async (writes: readonly Write[]): Promise<boolean> => {
    for (const write of writes.filter(({ commitTs }) => commitTs > ts)) {
      const bytes = await later.value(new Version(ack, write));
      if (bytes && (decodeAck(bytes).weakTs ?? Infinity) <= ts) return true;
    }
    return false;
  };
  if (ack.head.spilled > 0)
    for await (const writes of segmentsAbove(later.session, ack.cell, ts)) if (await anyServed(writes)) return true;
  return anyServed(ack.head.writes);
}
