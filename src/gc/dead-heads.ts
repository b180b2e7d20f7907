import { decodeAck } from "../encoding/ack.js";
import { cellAt } from "../encoding/cell.js";
import { type Control, watches } from "../encoding/control-record.js";
import { notificationKey, observerOfAckTable } from "../encoding/keys.js";
import { readHead, type StoredHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { writeAt } from "../protocol/head.js";

/** Whether some observer has yet to hear of the delete that this head holds. */
export async function awaitsObserver(session: Session, control: Control, { cell }: StoredHead): Promise<boolean> {
  const keys = control.observers.filter((each) => watches(each, cell)).map(({ id }) => notificationKey(id, cell));
  return (await Promise.all(keys.map((key) => session.call({ kind: "get", ...key })))).some(Boolean);
}

/** Whether this is an ack that no run will need: its observer is removed, or the delete that it stands for is gone. */
export async function isSpentAck(session: Session, control: Control, { cell, head }: StoredHead): Promise<boolean> {
  const observerId = observerOfAckTable(cell.table);
  if (observerId === undefined) return false;
  const observer = control.observers.find(({ id }) => id === observerId);
  if (!observer) return true;
  const change = writeAt(head.writes, Infinity)?.change;
  if (change?.kind !== "put" || decodeAck(change.value).value) return false;
  return (await readHead(session, cellAt(observer.table, cell.row, cell.column))).head.writes.length === 0;
}
