import { standingLock } from "../../admin/locks.js";
import { surveyAll } from "../../admin/tables.js";
import { hasCode } from "../../base/errors.js";
import { cellNamed, space } from "../../encoding/cell.js";
import { isLibraryTable } from "../../encoding/placement.js";
import { readControl } from "../../io/control.js";
import { readHead, type StoredHead } from "../../io/heads.js";
import { findWrite } from "../../io/history.js";
import type { Session } from "../../io/session.js";
import { type Change, type Lock, lockOf, writeAt } from "../../protocol/head.js";
import type { LockState, LockView } from "../wire.js";

type Fate = { state: LockState; commitTs?: number };

/** A lock, with what its primary says of it. Unlike a reader's question, this changes nothing. */
export async function lockView(session: Session, found: StoredHead): Promise<LockView | undefined> {
  const standing = standingLock(session, found);
  if (!standing) return undefined;
  const fate = await fateOf(session, found, found.head.lock as Lock).catch((error): Fate => {
    if (hasCode(error, "CORRUPT")) return { state: "undecidable" };
    throw error;
  });
  const primary = standing.primary && {
    ...standing.primary,
    isInternal: isLibraryTable(found.head.lock?.primary?.table ?? ""),
  };
  return { ...standing, isInternal: isLibraryTable(found.cell.table), primary, commitTs: undefined, ...fate };
}

/** A cell's newest committed change, which may still lie under its lock, and the state of that lock. */
export async function committedState(
  session: Session,
  found: StoredHead,
): Promise<{
  newest: { commitTs: number | undefined; change: Change | undefined } | undefined;
  state: LockState | undefined;
}> {
  const lock = await lockView(session, found);
  const newest =
    lock?.state === "committed" && lock.change !== "lock"
      ? { commitTs: lock.commitTs, change: found.head.lock?.change }
      : writeAt(found.head.writes, Infinity);
  return { newest, state: lock?.state };
}

export async function* lockedHeads(session: Session): AsyncGenerator<StoredHead> {
  await readControl(session);
  for await (const found of surveyAll(session, space.heads)) if ("head" in found && found.head.lock) yield found;
}

async function fateOf(session: Session, found: StoredHead, met: Lock): Promise<Fate> {
  const { startTs } = met;
  const primary = met.primary ? await readHead(session, cellNamed(met.primary)) : found;
  const lock = lockOf(primary.head, startTs);
  if (!lock) {
    const write = await findWrite(session, primary, startTs);
    if (write) return { state: "committed", commitTs: write.commitTs };
    if (primary.head.fence >= startTs) return { state: "rolled back" };
  } else if (lock.secondaries) {
    const others = await Promise.all(lock.secondaries.map((name) => readHead(session, cellNamed(name))));
    if (others.every(({ head }) => lockOf(head, startTs))) return { state: "committing" };
  }
  // Only the primary is renewed. With none yet, its prewrite may be on its way.
  return { state: session.client.lockAges.expired(lock ?? met) ? "expired" : "alive" };
}
