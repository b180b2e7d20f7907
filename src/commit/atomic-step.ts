import { nameOf } from "../encoding/cell.js";
import type { Control } from "../encoding/control-record.js";
import { encodeStampedHead } from "../encoding/head-record.js";
import { controlKey } from "../encoding/keys.js";
import { sizeOf } from "../io/batch.js";
import { beacon } from "../io/changes.js";
import { reminderFor } from "../io/deadlines.js";
import { getHead, type StoredHead, SwapHead } from "../io/heads.js";
import { segmentPut } from "../io/history.js";
import { changeFor } from "../io/long-values.js";
import { type Notice, noticesFor } from "../io/notifications.js";
import type { Timestamp } from "../protocol/head.js";
import { spill } from "../protocol/spill.js";
import type { TransactionName } from "../resolve/transaction-name.js";
import type { Atomic, Guard, Put, RangeGuard, Revision, Swap } from "../store/contract.js";
import { keyRange } from "../store/key-range.js";
import type { Footprint } from "./footprint.js";
import { makesRoom } from "./room.js";
import type { Mutation, Work } from "./work.js";

/** What fits in a batch. */
const maxRecords = 1000;
const maxBytes = 1024 * 1024;
/** A step cannot be sent in parts, and on a slow link it would hold up all else. */
const maxValueBytes = 128 * 1024;

/** A whole commit, as one operation of the store. */
export interface AtomicStep {
  readonly operation: Atomic;
  readonly name: TransactionName;
  readonly bytes: number;
  readonly control: Control;
  readonly notices: readonly Notice[];
}

/** Spares a transaction from reading its heads only to find that it needs two phases. */
export function mayFit({ session, mutations, view, isSerializable }: Work): boolean {
  const { router } = session.client;
  if (router && !mutations.every(({ cell }) => router.isHome(getHead(cell)))) return false;
  if (mutations.length > maxRecords || (isSerializable && (view.reads?.records ?? 0) > maxRecords)) return false;
  if (mutations.some(({ value }) => value && value.length > maxValueBytes)) return false;
  return mutations.reduce((bytes, { value }) => bytes + (value?.length ?? 0), 0) <= maxBytes;
}

/** `undefined` if it is too large. */
export function atomicStep(
  work: Work,
  footprint: Footprint,
  startTs: Timestamp,
  control: Control,
): AtomicStep | undefined {
  const { session, mutations } = work;
  const name = { startTs, primary: (mutations[0] as Mutation).cell };
  const puts: Put[] = [];
  const swaps = footprint.written.map((stored, at): Swap => {
    const { cell, head } = stored;
    const change = changeFor(session.tuning, mutations[at] as Mutation, startTs, 0, puts);
    const reminder = reminderFor(cell, head, change);
    if (reminder) puts.push(reminder);
    const spilled = spill(head, session.tuning);
    if (spilled) puts.push(segmentPut(cell, spilled.segment));
    const value = encodeStampedHead(spilled?.head ?? head, { startTs, change }, cell);
    return new SwapHead(stored, value);
  });
  const notices = control.observers.length > 0 ? allNotices(work, name, control) : [];
  for (const { put } of notices) puts.push(put);
  if (control.wantsBeacon) puts.push(beacon);

  // With no lock, nothing else tells the collector, or a new observer's backfill, of this transaction.
  const guards: Guard[] = [{ row: controlKey.row, column: controlKey.column, expected: control.revision }];
  for (const { cell, revision } of footprint.read)
    guards.push({ row: cell.headRow, column: cell.column, expected: revision });
  // A guard on each record would not notice an insert.
  const ranges = footprint.ranges.map(({ scan, heads }): RangeGuard => {
    const { start, end } = keyRange(scan);
    return { start, end, records: (scan.reverse ? heads.toReversed() : heads).map(recordOf) };
  });

  const essential = makesRoom(mutations);
  const operation: Atomic = { kind: "atomic", guards, ranges, counterAtLeast: 0, amount: 1, swaps, puts, essential };
  const { records, bytes } = sizeOf(operation);
  return records <= maxRecords && bytes <= maxBytes ? { operation, name, bytes, control, notices } : undefined;
}

function allNotices(
  { session, mutations, weak }: Work,
  { startTs, primary }: TransactionName,
  control: Control,
): Notice[] {
  const cells = mutations.map(({ cell }) => cell);
  const weakly = noticesFor(session, control.observers, weak, { startTs, primary: nameOf(primary) });
  return [...noticesFor(session, control.observers, cells), ...weakly];
}

function recordOf({ cell, revision }: StoredHead): RangeGuard["records"][number] {
  return { row: cell.headRow, column: cell.column, revision: revision as Revision };
}
