import { ackCell, decodeAck } from "../encoding/ack.js";
import { cellAt, describeCell } from "../encoding/cell.js";
import { type Control, watches } from "../encoding/control-record.js";
import { encodeHead } from "../encoding/head-record.js";
import { graveKey, notificationKey, observerOfAckTable } from "../encoding/keys.js";
import { currentControl } from "../io/control.js";
import { noteDead } from "../io/dead-cells.js";
import { readGrave } from "../io/graves.js";
import { readHead, StoredHead } from "../io/heads.js";
import { segmentPut } from "../io/history.js";
import { knowsPlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { bury, liesBelow } from "../protocol/bury.js";
import { emptyHead, holdsValue, newestTs, type Timestamp, writeAt } from "../protocol/head.js";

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
  const observed = await readHead(session, cellAt(observer.table, cell.row, cell.column));
  // Acks stay where they are when their table is placed, and then it only looks empty to a client with an old map.
  return observed.head.writes.length === 0 && knowsPlace(session, await currentControl(session), observer);
}

/** Moves a dead head to its grave. `line` has been published. A head that changes meanwhile stays. */
export async function buryHead(session: Session, found: StoredHead, line: Timestamp): Promise<void> {
  const { client } = session;
  const { cell, head } = found;
  if (head.lock || head.oldest === 0) return;
  const control = await currentControl(session);
  if (holdsValue(head) && !(await isSpentAck(session, control, found))) return;
  if (newestTs(head) > line) noteDead(client, cell);
  if (!liesBelow(head, line)) return;
  // The run that processes the delete will meet the cell again.
  if (await awaitsObserver(session, control, found)) return;
  if (
    !(await fillGrave(session, found)) ||
    !(await session.remove({ ...cell.key, revision: found.revision as string }))
  )
    return;
  session.telemetry.count("buriedHeads");
  for (const observer of control.observers) if (watches(observer, cell)) noteDead(client, ackCell(observer.id, cell));
}

/** False if a later head is there already. Most cells have no grave yet, so the first try does not look. */
async function fillGrave(session: Session, { cell, head }: StoredHead): Promise<boolean> {
  const wait = new Wait(session);
  for (let stored = new StoredHead(cell, emptyHead, undefined); ; stored = await readGrave(session, cell)) {
    const buried = bury(stored.head, head);
    if (!buried) return false;
    if (buried.segment) await session.call(segmentPut(cell, buried.segment));
    const value = encodeHead(buried.grave, cell);
    if (await session.call({ kind: "swap", ...graveKey(cell), expected: stored.revision, value, essential: true }))
      return true;
    wait.lostRace(() => `the grave of ${describeCell(cell)}`);
  }
}
