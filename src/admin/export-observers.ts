import type { Registration } from "../client/control.js";
import { readHead } from "../client/heads.js";
import type { Session } from "../client/session.js";
import { cellAt, headRow } from "../encoding/cell.js";
import { ackTable } from "../encoding/keys.js";
import { decodeValue } from "../encoding/value.js";
import { type Ack, decodeAck, isProcessed } from "../observers/ack.js";
import { pendingPages } from "../observers/pending.js";
import type { Reader, Version } from "../transaction/read.js";
import type { View } from "../transaction/view.js";
import type { AckState, BackupEntry } from "./backup-format.js";
import { viewPages } from "./tables.js";
import { valueToJson } from "./value-json.js";

/** An observer's acks in the snapshot. Ordinary notifications are not exported: they follow from acks and cells. */
export async function* ackEntries(view: View, observer: Registration): AsyncGenerator<BackupEntry> {
  const reader = await view.ready;
  for await (const acks of viewPages(reader.session, view, headRow(ackTable(observer.id), ""))) {
    const watched = acks.map(({ cell }) => readHead(reader.session, cellAt(observer.table, cell.row, cell.column)));
    const versions = await Promise.all(watched.map(async (head) => reader.version(await head)));
    for (const [index, { cell, value }] of acks.entries()) {
      const ack = decodeAck(value as Uint8Array);
      const state = await stateOf(reader, ack, versions[index] as Version);
      const { row, column } = cell;
      yield { kind: "ack", observer: observer.name, row, column, state, value: valueToJson(decodeValue(ack.value)) };
    }
  }
}

async function stateOf(reader: Reader, ack: Ack, version: Version): Promise<AckState> {
  const value = await reader.value(version);
  if (!value) return "deleted";
  return isProcessed(ack, { commitTs: version.put?.commitTs ?? 0, value }) ? "processed" : "changed";
}

/** The cells that have a weak notification now. These are outside every snapshot. */
export async function* weakEntries(session: Session, observer: Registration): AsyncGenerator<BackupEntry> {
  for await (const page of pendingPages(session, observer)) {
    for (const { cell, records } of page) {
      if (!records.some(({ notification }) => notification.weak)) continue;
      yield { kind: "notification", observer: observer.name, row: cell.row, column: cell.column };
    }
  }
}
