import { PercolatorError } from "../base/errors.js";
import { type Ack, ackCell, decodeAck, noCommitTs } from "../encoding/ack.js";
import { type Cell, cellAt, describeCell, headRow } from "../encoding/cell.js";
import { type Registration, watches } from "../encoding/control-record.js";
import { ackTable, notificationKey } from "../encoding/keys.js";
import { decodeValue } from "../encoding/value.js";
import { currentControl } from "../io/control.js";
import { buriedSince, readGrave } from "../io/graves.js";
import { readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { reachesBackTo } from "../protocol/bury.js";
import { changedSince, type Timestamp, writeAt } from "../protocol/head.js";
import { viewPages } from "../read/pages.js";
import type { Reader, Version } from "../read/reader.js";
import type { View, ViewPage } from "../read/view.js";
import type { BackupEntry } from "./backup-format.js";
import { ackPages, hasLaterAck } from "./later-acks.js";
import { versionPages } from "./tables.js";
import { valueToJson } from "./value-json.js";

/** What the observers had processed in the snapshot. Ordinary notifications follow from this and the cells. */
export async function* ackEntries(view: View, observers: readonly Registration[]): AsyncGenerator<BackupEntry> {
  const reader = await view.ready;
  const { session } = reader;
  for (const observer of observers) {
    for await (const acks of viewPages(session, view, headRow(ackTable(observer.id), ""))) {
      yield* (await Promise.all(acks.map((ack) => ofAck(reader, observers, observer, ack)))).flat();
    }
    for await (const versions of versionPages(reader, headRow(observer.table, ""))) {
      const watched = versions.filter(({ cell, commitTs }) => commitTs !== undefined && watches(observer, cell));
      const entries = watched.map((now) => ofBareDelete(reader, observers, observer, now));
      yield* (await Promise.all(entries)).flat();
    }
    for await (const acks of ackPages(reader, observer.id)) {
      yield* (await Promise.all(acks.map((ack) => ofCollectedDelete(reader, observers, observer, ack)))).flat();
    }
  }
}

/** An ack that holds a value. One that holds none is exported only where a delete needs it. */
async function ofAck(
  reader: Reader,
  observers: readonly Registration[],
  observer: Registration,
  { cell: at, value: bytes }: ViewPage["cells"][number],
): Promise<BackupEntry[]> {
  const { row, column } = at;
  const [acked, now] = await Promise.all([
    versionOf(reader, at),
    versionOf(reader, cellAt(observer.table, row, column)),
  ]);
  const ack = decodeAck(bytes as Uint8Array, acked.commitTs);
  if (!ack.value) return [];
  const entry = {
    kind: "ack",
    observer: observer.name,
    row,
    column,
    value: valueToJson(decodeValue(ack.value)),
  } as const;
  if (now.put) return [{ ...entry, state: now.commitTs === ack.commitTs ? "processed" : "changed" }];
  return [{ ...entry, state: "deleted" }, ...(await ofBystanders(reader, observers, observer, now))];
}

/** A pending delete with no previous value: the observer never saw the put before it. */
async function ofBareDelete(
  reader: Reader,
  observers: readonly Registration[],
  observer: Registration,
  now: Version,
): Promise<BackupEntry[]> {
  if (now.put || (await deleteState(reader, observer, now)) !== "bare") return [];
  const { row, column } = now.cell;
  const entry = { kind: "ack", observer: observer.name, row, column, state: "deleted" } as const;
  return [entry, ...(await ofBystanders(reader, observers, observer, now))];
}

/** A bare delete that the scan of the cells may have missed, since a later run let it be collected or buried. */
async function ofCollectedDelete(
  reader: Reader,
  observers: readonly Registration[],
  observer: Registration,
  ack: StoredHead,
): Promise<BackupEntry[]> {
  if (!(await hasLaterAck(reader, ack, (later) => isOfDeleteIn(reader, later)))) return [];
  const cell = cellAt(observer.table, ack.cell.row, ack.cell.column);
  // Only what is still in the head was sure to be found: the scan may have had no reason to look in the graves.
  const now = await reader.version(await readHead(reader.session, cell));
  return now.commitTs === undefined ? ofBareDelete(reader, observers, observer, await reader.confirmAbsent(now)) : [];
}

function isOfDeleteIn({ ts }: Reader, { value, commitTs }: Ack): boolean {
  return !value && commitTs > noCommitTs && commitTs <= ts;
}

/** A restore repeats a pending delete, which notifies every observer. Those that were done with it get an ack. */
async function ofBystanders(
  reader: Reader,
  observers: readonly Registration[],
  pending: Registration,
  now: Version,
): Promise<BackupEntry[]> {
  const { row, column } = now.cell;
  const others = observers.filter((other) => other !== pending && watches(other, now.cell));
  const states = await Promise.all(others.map((other) => deleteState(reader, other, now)));
  const done = others.filter((_, index) => states[index] === "done");
  return done.map(({ name }) => ({ kind: "ack", observer: name, row, column, state: "processed" }));
}

/** How an observer stood to an absent cell in the snapshot. */
async function deleteState(reader: Reader, { id }: Registration, seen: Version): Promise<"done" | "pending" | "bare"> {
  const { session } = reader;
  // Before the ack: a run that has removed the notification since the snapshot has written the ack first.
  const notification = await session.call({ kind: "get", ...notificationKey(id, seen.cell) });
  const acked = await versionOf(reader, ackCell(id, seen.cell));
  const bytes = await reader.value(acked);
  const ack = bytes && decodeAck(bytes, acked.commitTs);
  if (ack?.value) return "pending";
  // After the ack: that may have been collected, but only once its delete had left the cell's head.
  const now = ack?.commitTs === seen.commitTs ? seen : await versionOf(reader, seen.cell);
  const isMoot =
    now.commitTs === undefined ||
    (await predatesNotification(session, id, now.cell, now.commitTs)) ||
    (ack?.commitTs !== now.commitTs && (await wasProcessedAndBuried(reader, now, now.commitTs)));
  // A grave may hold an earlier delete, while the head with the snapshot's own has been collected.
  if (isMoot || !now.head.writes.some(({ commitTs }) => commitTs <= reader.ts)) {
    const wasOwed = (later: Ack): boolean => isOfDeleteIn(reader, later) && later.commitTs !== ack?.commitTs;
    for (const read of [readHead, readGrave])
      if (await hasLaterAck(reader, await read(session, acked.cell), wasOwed)) return "bare";
  }
  if (isMoot || ack?.commitTs === now.commitTs) return "done";
  if (notification || acked.head.lock || changedSince(acked.head, reader.ts)) return "bare";
  return changedSince(await buriedSince(session, acked, reader.ts), reader.ts) ? "bare" : "done";
}

/** For a delete that no ack in the snapshot names. A head is buried only once its last write has been processed. */
async function wasProcessedAndBuried(
  { session, ts }: Reader,
  { cell, head }: Version,
  commitTs: Timestamp,
): Promise<boolean> {
  if (reachesBackTo(head, ts)) return false;
  const { writes } = (await readGrave(session, cell)).head;
  if ((writeAt(writes, Infinity)?.commitTs ?? commitTs) === commitTs) return true;
  if (commitTs >= (await currentControl(session)).pruneBelow) return false;
  // It was either overwritten unprocessed, or processed in an earlier head, and its ack collected.
  const fault = `The collector has removed what told whether a delete of ${describeCell(cell)} was processed`;
  throw new PercolatorError("SNAPSHOT_TOO_OLD", `${fault}. Run the export again.`);
}

/** A delete from before the observer notified nobody, so a notification is that of whoever has written the cell since. */
async function predatesNotification(session: Session, id: string, cell: Cell, commitTs: Timestamp): Promise<boolean> {
  // An id starts with the timestamp of its registration.
  if (commitTs > Number.parseInt(id, 36)) return false;
  const { head } = await readHead(session, cell);
  return head.lock !== undefined || writeAt(head.writes, Infinity)?.commitTs !== commitTs;
}

async function versionOf(reader: Reader, cell: Cell): Promise<Version> {
  const version = await reader.version(await readHead(reader.session, cell));
  return version.put ? version : reader.confirmAbsent(version);
}
