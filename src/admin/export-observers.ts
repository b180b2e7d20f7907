import type { Registration } from "../client/control.js";
import { readHead } from "../client/heads.js";
import type { Session } from "../client/session.js";
import { decodeAck } from "../encoding/ack.js";
import { type Cell, cellAt, headRow } from "../encoding/cell.js";
import { ackTable } from "../encoding/keys.js";
import { decodeValue } from "../encoding/value.js";
import { pendingPages } from "../observers/pending.js";
import type { Timestamp } from "../protocol/head.js";
import type { View, ViewPage } from "../transaction/view.js";
import type { BackupEntry } from "./backup-format.js";
import { viewPages } from "./tables.js";
import { valueToJson } from "./value-json.js";

/** An observer's acks in the snapshot. Ordinary notifications are not exported: they follow from acks and cells. */
export async function* ackEntries(view: View, observer: Registration): AsyncGenerator<BackupEntry> {
  const reader = await view.ready;
  const commitTsOf = async (cell: Cell): Promise<Timestamp | undefined> =>
    (await reader.version(await readHead(reader.session, cell))).put?.commitTs;
  const entryOf = async ({ cell, value }: ViewPage["cells"][number]): Promise<BackupEntry[]> => {
    const { row, column } = cell;
    const [writtenTs, putTs] = await Promise.all([commitTsOf(cell), commitTsOf(cellAt(observer.table, row, column))]);
    const ack = decodeAck(value as Uint8Array, writtenTs);
    if (!ack.value) return [];
    const state = putTs === undefined ? "deleted" : putTs === ack.commitTs ? "processed" : "changed";
    return [{ kind: "ack", observer: observer.name, row, column, state, value: valueToJson(decodeValue(ack.value)) }];
  };
  for await (const acks of viewPages(reader.session, view, headRow(ackTable(observer.id), ""))) {
    yield* (await Promise.all(acks.map(entryOf))).flat();
  }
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
