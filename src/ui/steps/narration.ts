import { decodeValue } from "../../encoding/value.js";
import { type Change, type Head, writeAt } from "../../protocol/head.js";
import type { LogEntry } from "../wire.js";

/** A step in words, before and after it is taken. */
export interface Narration extends Omit<LogEntry, "who"> {
  readonly plan: string;
}

function balanceOf(change: Change | undefined): unknown {
  return change?.kind === "put" ? decodeValue(change.value) : undefined;
}

export function narrateRead(row: string, { lock, writes }: Head, startTs: number, nowMs: number): Narration {
  const plan = `read ${row}`;
  const write = writeAt(writes, Infinity);
  const newest = `the newest write is ${balanceOf(write?.change)}, committed at ${write?.commitTs}`;
  if (!lock) return { plan, text: `Reads ${row}: no lock; ${newest}.` };
  if (lock.startTs === startTs) return { plan, text: `Reads ${row}: its own lock still stands.` };
  const finds = `Reads ${row}: finds the lock of transaction ${lock.startTs}`;
  if (lock.primary) return { plan, text: `${finds}, whose fate is decided at ${lock.primary.row}.` };
  if (nowMs - lock.wallMs >= lock.ttlMs) return { plan, text: `${finds}. It is the primary, and has expired.` };
  return { plan, text: `${finds}. It is the primary, and alive${lock.pushed ? ", but readers may pass it" : ""}.` };
}

/** Tells what a compare-and-set does from the two heads alone, so that it cannot differ from what the library did. */
export function narrateSwap(row: string, before: Head, after: Head, startTs: number): Narration {
  const [old, lock, write] = [before.lock, after.lock, after.writes[0]];
  if (lock && !old) {
    const role = lock.primary ? `a lock that points to ${lock.primary.row}` : "the primary lock";
    return { plan: `prewrite ${row}`, text: `Prewrites ${row}: stores ${balanceOf(lock.change)} under ${role}.` };
  }
  if (lock?.pushed) {
    const text = `Marks the primary: transaction ${lock.startTs} is alive, but must now commit above this snapshot.`;
    return { plan: `mark the lock on ${row} as passed`, text };
  }
  if (lock)
    return { plan: `seal ${row}`, text: "Was passed by a reader. Seals its primary, to take a later timestamp." };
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
