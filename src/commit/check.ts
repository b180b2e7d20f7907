import { conflict } from "../contention/conflict.js";
import { type Cell, describeCell, nameOf } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import { lightBeacon } from "../io/changes.js";
import { checkSafePoint, requireAboveSafePoint } from "../io/control.js";
import { refusingGrave } from "../io/graves.js";
import { notify } from "../io/notifications.js";
import type { Stamp } from "../io/order.js";
import { admitWrites, hasPlacements } from "../io/placed.js";
import type { Timestamp } from "../protocol/head.js";
import { Reader } from "../read/reader.js";
import type { Work } from "./work.js";

/** What comes between a commit's timestamp and its commit point, while every lock is in place. */
export async function checkAndNotify(work: Work, { commitTs, control }: Stamp): Promise<void> {
  const { session, identity, view, locks } = work;
  const snapshotTs = (view.current ?? (await view.ready)).ts;
  const { startTs, primary } = locks.name;
  // Below the snapshot, a delete that we overwrite unseen may have been collected. Below the name, our fence may have.
  const oldestTs = Math.min(snapshotTs, startTs);
  requireAboveSafePoint(session, control, oldestTs, () => `commit ${describeCell(primary)}`);
  if (oldestTs < control.buryBelow) await checkGraves(work, snapshotTs, oldestTs);
  work.precondition?.(control);
  work.checkIndexes(control);
  if (hasPlacements(control)) await admitWrites(session, control, locks.cells());
  if (work.isSerializable && view.reads) {
    const validator = new Reader(session, commitTs, identity, "validator");
    await session.telemetry.time(
      "validate",
      view.reads.validate(validator, snapshotTs, (cell) => locks.holds(cell)),
    );
  }
  if (control.observers.length > 0 && !locks.notified) await notifyAll(work, control);
  if (control.wantsBeacon) await lightBeacon(session, control);
}

/** A lock may have been placed where a head had just been buried, with a newer write or our fence in it. */
async function checkGraves({ session, locks }: Work, snapshotTs: Timestamp, oldestTs: Timestamp): Promise<void> {
  const { startTs, primary } = locks.name;
  const check = async (cells: readonly Cell[]): Promise<void> => {
    const cell = await refusingGrave(session, cells, startTs, snapshotTs);
    if (cell) throw conflict(cell, "was deleted, or closed to this transaction, after it began");
  };
  await check([primary]);
  for (const changed of locks.changedCells()) await check(changed);
  await checkSafePoint(session, oldestTs, () => `commit ${describeCell(primary)}`);
}

async function notifyAll({ session, locks, weak }: Work, { observers }: Control): Promise<void> {
  const { startTs, primary } = locks.name;
  const notified = new Set<string>();
  for (const changed of locks.changedCells())
    for (const id of await notify(session, observers, changed)) notified.add(id);
  for (const id of await notify(session, observers, weak, { startTs, primary: nameOf(primary) })) notified.add(id);
  locks.wakeWhenFinished(notified);
}
