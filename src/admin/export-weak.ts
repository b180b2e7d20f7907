import type { Ack } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { type Registration, watches } from "../encoding/control-record.js";
import { pendingPages, type StoredNotification } from "../observers/pending.js";
import { demandOf } from "../observers/weak.js";
import type { Reader } from "../read/reader.js";
import type { BackupEntry } from "./backup-format.js";
import { ackPages, hasLaterAck } from "./later-acks.js";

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
  // Its own come last, since that is the way that they move.
  for (const id of [...(observer.predecessors ?? []), observer.id]) {
    for await (const page of pendingPages(session, { ...observer, id })) {
      const owed = await Promise.all(
        page.map(({ records }) => Promise.all(records.map((each) => isOwed(reader, each)))),
      );
      const cells = page.filter(({ cell }, index) => watches(observer, cell) && owed[index]?.includes(true));
      yield* cells.map(({ cell }) => entryOf(cell));
    }
  }
  const servedOwed = ({ weakTs = Infinity }: Ack): boolean => weakTs <= reader.ts;
  for await (const acks of ackPages(reader, observer.id)) {
    const served = await Promise.all(acks.map((ack) => hasLaterAck(reader, ack, servedOwed)));
    yield* acks.filter((_, index) => served[index]).map(({ cell }) => entryOf(cell));
  }
}

async function isOwed(reader: Reader, { notification: { weak } }: StoredNotification): Promise<boolean> {
  if (!weak) return false;
  const demand = await demandOf(reader.session, weak);
  return demand.kind === "run" && demand.ts <= reader.ts;
}
