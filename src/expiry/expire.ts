import { hasCode } from "../base/errors.js";
import { type Cell, describeCell } from "../encoding/cell.js";
import { scanWholeRow } from "../encoding/keys.js";
import { deadlineClockMs } from "../io/deadline-clock.js";
import { readHead, readHeads, type StoredHead } from "../io/heads.js";
import { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { newestDeadline } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";
import { Attempt, type Start } from "../transaction/attempt.js";
import { unnested } from "../transaction/nesting.js";
import { defaultSettings } from "../transaction/options.js";

/** Older than any other transaction, so that it never holds back for one that is itself waiting for this delete. */
const start: Start = { kind: "light", firstTs: 1, horizon: -Infinity };
/** A lock that comes in the way for longer is left for the next look. */
const rivalMs = 100;

/**
 * Deletes those of the cells that are overdue at `nowMs`, in an ordinary transaction. It waits for no live lock.
 * Gives the heads of the others. Each is not overdue, or a lock is on it or on an index's record of its row.
 */
export async function expire(session: Session, cells: readonly Cell[], nowMs: number): Promise<StoredHead[]> {
  const resolver = new Resolver(session, "look");
  const look = async (cell: Cell): Promise<StoredHead> => {
    const found = await readHead(session, cell);
    return found.head.lock && (await resolver.clear(found, found.head.lock)) ? readHead(session, cell) : found;
  };
  const spared: StoredHead[] = [];
  const wait = new Wait(session);
  for (let left = cells; left.length > 0; ) {
    const overdue: StoredHead[] = [];
    for (const found of await Promise.all(left.map(look))) {
      if (!found.head.lock && newestDeadline(found.head) <= nowMs) overdue.push(found);
      else spared.push(found);
    }
    left = overdue.length > 0 ? await deleteUnlessHeld(session, overdue, nowMs, spared) : [];
    if (left[0]) await wait.forRival(() => `a chance to delete the overdue ${describeCell(left[0] as Cell)}`);
  }
  return spared;
}

/** Rows that a lock holds back are `spared`, so that they do not keep the others. Gives the cells that need another look. */
async function deleteUnlessHeld(
  session: Session,
  heads: readonly StoredHead[],
  nowMs: number,
  spared: StoredHead[],
): Promise<readonly Cell[]> {
  const cells = heads.map(({ cell }) => cell);
  const left = await unnested(() => tryToDelete(session, cells, nowMs));
  if (left !== "held") return left;
  const rows = new Map<string, StoredHead[]>();
  for (const found of heads) if (!rows.get(found.cell.headRow)?.push(found)) rows.set(found.cell.headRow, [found]);
  if (rows.size > 1)
    return (
      await Promise.all(Array.from(rows.values(), (row) => deleteUnlessHeld(session, row, nowMs, spared)))
    ).flat();
  spared.push(...heads);
  return [];
}

/** Gives the cells that need another look, unless a lock stayed in the way. */
async function tryToDelete(outer: Session, cells: readonly Cell[], nowMs: number): Promise<readonly Cell[] | "held"> {
  const { client, timeoutMs } = outer;
  outer.check();
  if (!outer.isBackground) client.checkOpen();
  const attempt = new Attempt(new Session(client, { timeoutMs, rivalMs }), { ...defaultSettings, timeoutMs }, start);
  try {
    const reads = await outer.guard(Promise.all(cells.map((cell) => attempt.view.read(cell, false))));
    const renewed: Cell[] = [];
    for (const { version } of reads) {
      if (version.deadlineMs <= nowMs) attempt.write(version.cell, undefined);
      else renewed.push(version.cell);
    }
    // Its outcome is nothing to a reader that has given up.
    await outer.guard(attempt.commit());
    for (let count = renewed.length; count < cells.length; count++) client.telemetry.count("expiredCells");
    return renewed;
  } catch (error) {
    await attempt.rollback(error);
    if (hasCode(error, "TIMEOUT")) return "held";
    // An unknown outcome least of all may reach the reader, which would take it for that of its own commit.
    if (hasCode(error, "CONFLICT", "SNAPSHOT_TOO_OLD", "COMMIT_UNKNOWN")) return cells;
    throw error;
  }
}

/** Deletes the overdue cells that a reader has met, and waits for whoever has one locked, and may be renewing it. */
export async function expireMet(session: Session, met: readonly Cell[]): Promise<void> {
  const [nowMs, neighbours] = await Promise.all([deadlineClockMs(session), inSameRows(session, met)]);
  // Columns that share a deadline go together, or a reader whose time is just short of it would see half a row.
  const alike = neighbours.filter(({ head }) => newestDeadline(head) <= nowMs).map(({ cell }) => cell);
  let left = [...new Map([...met, ...alike].map((cell) => [cell.id, cell])).values()];
  for (const wait = new Wait(session); ; ) {
    const held = (await expire(session, left, nowMs)).filter(({ head }) => newestDeadline(head) <= nowMs);
    left = held.map(({ cell }) => cell);
    if (!left[0]) return;
    await wait.forRival(() => `a transaction to unlock the overdue ${describeCell(left[0] as Cell)}`);
  }
}

async function inSameRows(session: Session, cells: readonly Cell[]): Promise<StoredHead[]> {
  const rows = [...new Set(cells.map(({ headRow }) => headRow))];
  const pages = await Promise.all(rows.map((row) => readHeads(session, scanWholeRow(row, session.tuning.pageRecords))));
  return pages.flatMap(({ heads }) => heads);
}
