import type { Database } from "../api/database.js";
import { nameOf, space } from "../encoding/cell.js";
import { indexOfTable } from "../encoding/index-cells.js";
import { observerOfAckTable } from "../encoding/keys.js";
import { readControl } from "../io/control.js";
import type { StoredHead } from "../io/heads.js";
import { headPages } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { CellName, Lock } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";
import { sessionOf } from "./session.js";

/** A lock as it is stored. The table of an observer's acks is shown as `acks of NAME`, and an index's as `index NAME of TABLE`. */
export interface StandingLock extends CellName {
  /** Names its transaction. */
  readonly startTs: number;
  /** The cell that decides its transaction. Absent on the primary itself. */
  readonly primary: CellName | undefined;
  /** What it will do to the cell. `lock` changes nothing. */
  readonly change: "put" | "delete" | "lock";
  /** Since it was placed or, on a primary, last renewed. Only primaries are renewed. */
  readonly ageMs: number;
  readonly ttlMs: number;
}

/** Streams every lock that stands. It reads all heads, and writes nothing. */
export async function* listLocks(db: Database): AsyncGenerator<StandingLock> {
  const session = sessionOf(db);
  await readControl(session);
  for await (const heads of headPages(session, space.heads)) {
    yield* heads.flatMap((found) => standingLock(session, found) ?? []);
  }
}

/** Finishes the locks of transactions that have ended or expired, as a writer who met them would. Live ones stay. */
export async function resolveLocks(db: Database): Promise<{ resolved: number; alive: number }> {
  const session = sessionOf(db);
  const resolver = new Resolver(session, "look");
  const counts = { resolved: 0, alive: 0 };
  for await (const heads of headPages(session, space.heads)) {
    const locked = heads.filter(({ head }) => head.lock);
    const cleared = await Promise.all(locked.map((found) => resolver.clear(found, found.head.lock as Lock)));
    for (const isGone of cleared) counts[isGone ? "resolved" : "alive"]++;
  }
  return counts;
}

export function standingLock(session: Session, { cell, head: { lock } }: StoredHead): StandingLock | undefined {
  if (!lock) return undefined;
  const { startTs, primary, change, wallMs, ttlMs } = lock;
  return {
    ...shownName(session, cell),
    startTs,
    primary: primary && shownName(session, primary),
    change: change.kind === "put-long" ? "put" : change.kind,
    ageMs: Math.max(0, Math.round(session.runtime.wallMs() - wallMs)),
    ttlMs,
  };
}

function shownName(session: Session, cell: CellName): CellName {
  const indexId = indexOfTable(cell.table);
  if (indexId !== undefined) {
    const index = session.client.control.latest.indexes.find(({ id }) => id === indexId);
    return { ...nameOf(cell), table: index ? `index ${index.name} of ${index.table}` : "a dropped index" };
  }
  const observerId = observerOfAckTable(cell.table);
  if (observerId === undefined) return nameOf(cell);
  const observer = session.client.control.latest.observers.find(({ id }) => id === observerId);
  return { ...nameOf(cell), table: `acks of ${observer?.name ?? "a removed observer"}` };
}
