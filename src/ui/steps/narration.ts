import { decodeValue } from "../../encoding/value.js";
import { type Change, type Head, type Write, writeAt } from "../../protocol/head.js";
import type { LogEntry } from "../wire.js";

/** A step in words, before and after it is taken. */
export interface Narration extends Omit<LogEntry, "who"> {
  readonly plan: string;
  /** It leaves a lock of the client's own. */
  readonly isLocking?: boolean;
}

function balanceOf(change: Change | undefined): unknown {
  return change?.kind === "put" ? decodeValue(change.value) : undefined;
}

export function narrateRead(row: string, { lock, writes, fence }: Head, startTs: number, nowMs: number): Narration {
  const says = (finding: string): Narration => ({ plan: `read ${row}`, text: `Reads ${row}: ${finding}` });
  const snapshot = snapshotOf(writes, startTs);
  if (writes.some((write) => write.startTs === startTs)) return says("another client has completed its write for it.");
  if (fence === startTs) return says("another client took it for dead, and has rolled it back.");
  if (!lock) return says(`no lock. ${snapshot}`);
  if (lock.startTs === startTs) return says("its own lock still stands.");
  const finds = `finds the lock of transaction ${lock.startTs}`;
  if (lock.startTs > startTs) return says(`${finds}, which began later than itself. ${snapshot}`);
  if (lock.primary) return says(`${finds}, whose fate is decided at ${lock.primary.row}.`);
  if (nowMs - lock.wallMs >= lock.ttlMs) return says(`${finds}. It is the primary, and has expired.`);
  if (lock.pushed) return says(`${finds}, marked so that readers may pass. ${snapshot}`);
  return says(`${finds}. It is the primary, and alive.`);
}

function snapshotOf(writes: readonly Write[], startTs: number): string {
  const [newest, visible] = [writeAt(writes, Infinity), writeAt(writes, startTs)];
  const describe = (write: Write | undefined): string =>
    write ? `${balanceOf(write.change)}, committed at ${write.commitTs}` : "an older value";
  if (newest === visible) return `Its snapshot holds ${describe(visible)}.`;
  return `The newest write, ${describe(newest)}, is too late for its snapshot at ${startTs}, which holds ${describe(visible)}.`;
}

export function narrateLostSwap(row: string, { lock, writes }: Head, startTs: number): Narration {
  const [locking, unlocking] = [
    lock?.startTs === startTs ? "lock" : "mark",
    writes[0]?.startTs === startTs ? "commit" : "unlock",
  ];
  const aim = `${lock ? locking : unlocking} ${row}`;
  const text = `Tries to ${aim}, but it has changed since it was read: the compare-and-set fails.`;
  return { plan: `try to ${aim}, which has changed meanwhile`, text };
}

/** Tells what a compare-and-set does from the two heads alone, so that it cannot differ from what the library did. */
export function narrateSwap(row: string, before: Head, after: Head, startTs: number): Narration {
  const [old, lock, write] = [before.lock, after.lock, after.writes[0]];
  if (lock && !old) {
    const role = lock.primary ? `a lock that points to ${lock.primary.row}` : "the primary lock";
    return {
      plan: `prewrite ${row}`,
      text: `Prewrites ${row}: stores ${balanceOf(lock.change)} under ${role}.`,
      isLocking: true,
    };
  }
  if (lock?.pushed) {
    const text = `Marks the primary: transaction ${lock.startTs} must now commit later than this snapshot, so the older values under its locks are the right ones to read.`;
    return { plan: `mark the lock on ${row} as passed`, text };
  }
  if (lock)
    return {
      plan: `seal ${row}`,
      text: "Was passed by a reader. Seals its primary, to take a later timestamp.",
      isLocking: true,
    };
  if (!old) {
    const text = `Fences ${row}: transaction ${after.fence} can never lock its primary now.`;
    return { plan: `fence ${row}`, text, mark: "roll back" };
  }
  const isOwn = old.startTs === startTs;
  if (write?.startTs !== old.startTs) {
    if (isOwn) return { plan: `release ${row}`, text: `Gives up, and removes its own lock from ${row}.` };
    const why = old.primary ? "its primary will never commit" : "its primary lock has expired";
    return {
      plan: `roll ${row} back`,
      text: `Removes transaction ${old.startTs} from ${row}: ${why}.`,
      mark: "roll back",
    };
  }
  const swap = `the lock on ${row} for a write at ${write.commitTs}`;
  if (!isOwn)
    return { plan: `roll ${row} forward`, text: `Swaps ${swap}: its primary has committed.`, mark: "roll forward" };
  if (old.primary) return { plan: `commit the secondary, ${row}`, text: `Swaps ${swap}.` };
  return { plan: `commit the primary, ${row}`, text: `Swaps ${swap}. From here it cannot fail.`, mark: "commit point" };
}
