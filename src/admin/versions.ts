import type { Database } from "../api/database.js";
import { hasCode } from "../base/errors.js";
import type { Cell } from "../encoding/cell.js";
import { decodeHistory } from "../encoding/head-record.js";
import { scanHistory } from "../encoding/keys.js";
import { decodeValue } from "../encoding/value.js";
import { currentControl, readControl } from "../io/control.js";
import { readGrave } from "../io/graves.js";
import { readHead, type StoredHead } from "../io/heads.js";
import { loadLongValue } from "../io/long-values.js";
import { requirePlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { lastCommitTs } from "../protocol/bury.js";
import type { CellName, Head, Timestamp, Write } from "../protocol/head.js";
import { checkedCell, table } from "../transaction/table.js";
import { type Dated, shownDeadline } from "./deadline.js";
import { type StandingLock, standingLock } from "./locks.js";
import { sessionOf } from "./session.js";

/** A committed put or delete. */
export interface CellVersion extends Dated {
  readonly commitTs: number;
  readonly startTs: number;
  readonly change: "put" | "delete";
  /** `undefined` for a delete. */
  readonly value: unknown;
}

export interface CellHistory {
  /** Its change is not among the versions, even if its transaction has committed. */
  readonly lock: StandingLock | undefined;
  /** Newest first, as far back as they have not been collected. They are read as they are asked for. */
  readonly versions: AsyncIterable<CellVersion>;
}

/** A cell's lock and versions as they are stored. It resolves no lock. */
export async function cellHistory(db: Database, name: CellName): Promise<CellHistory> {
  const session = sessionOf(db);
  const cell = checkedCell(table(name.table), name.row, name.column, session.client.maxKeyBytes);
  const { safePoint } = await readControl(session);
  const stored = await readHead(session, cell);
  requirePlace(session, await currentControl(session), cell);
  return { lock: standingLock(session, stored), versions: versionsOf(session, stored, safePoint) };
}

async function* versionsOf(session: Session, stored: StoredHead, safePoint: Timestamp): AsyncGenerator<CellVersion> {
  for await (const write of writesOf(session, stored)) {
    const { commitTs, startTs, change } = write;
    let bytes: Uint8Array | undefined;
    try {
      bytes = await bytesOf(session, stored.cell, write, belowLock(stored.head, Math.max(commitTs, safePoint)));
    } catch (error) {
      if (hasCode(error, "SNAPSHOT_TOO_OLD")) return;
      throw error;
    }
    yield {
      commitTs,
      startTs,
      change: change.kind === "delete" ? "delete" : "put",
      value: bytes && decodeValue(bytes),
      ...shownDeadline(change),
    };
    // What lies below may have gaps.
    if (commitTs <= session.client.control.latest.safePoint) return;
  }
}

/** A lock may have committed below `ts`, and the versions under it may then be collected. */
export function belowLock({ lock }: Head, ts: Timestamp): Timestamp {
  return Math.min(ts, lock?.startTs ?? Infinity);
}

/** The encoded value of a put that a snapshot at `readerTs` sees. */
export async function bytesOf(
  session: Session,
  cell: Cell,
  { startTs, change }: Pick<Write, "startTs" | "change">,
  readerTs: Timestamp,
): Promise<Uint8Array | undefined> {
  if (change.kind === "put-long") return loadLongValue(session, cell, startTs, change, readerTs);
  return change.kind === "put" ? change.value : undefined;
}

/** The puts and deletes of a head, of its cell's grave and of the history behind them, newest first. */
async function* writesOf(session: Session, { cell, head }: StoredHead): AsyncGenerator<Write> {
  let belowTs = Infinity;
  // Segments may overlap each other and the head.
  function* unseen(writes: readonly Write[]): Generator<Write> {
    for (const write of writes) {
      if (write.change.kind === "lock" || write.commitTs >= belowTs) continue;
      belowTs = write.commitTs;
      yield write;
    }
  }
  async function* behind({ writes, spilled, oldest }: Head): AsyncGenerator<Write> {
    yield* unseen(writes);
    if (spilled === 0) return;
    const scan = { ...scanHistory(cell, oldest, session.tuning.pageRecords), reverse: true };
    for await (const records of session.pages(scan)) {
      for (const record of records) yield* unseen(decodeHistory(record, cell));
    }
  }
  yield* behind(head);
  const grave = (await readGrave(session, cell)).head;
  // A later head may have been collected before it.
  if (lastCommitTs(grave) > (await readControl(session)).pruneBelow) yield* behind(grave);
}
