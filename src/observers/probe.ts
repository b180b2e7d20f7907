import type { Share } from "../encoding/keys.js";
import type { Session } from "../io/session.js";
import type { Job } from "./job.js";
import { type Pending, pendingPages, setAsideFor } from "./pending.js";

export interface Probe {
  readonly pending: Pending | undefined;
  readonly kind: "untried" | "tried";
  /** Cells that the search passed over. */
  readonly skipped: number;
}

/**
 * The cell with which an observer that backs off tries its handler next. The failing cells may all be poisonous, so one
 * that has not failed goes first, and the newest of a page at that. Otherwise they take turns.
 */
export async function findProbe(session: Session, job: Job, share: Share, busy: ReadonlySet<string>): Promise<Probe> {
  let oldest: { pending: Pending; triedMs: number } | undefined;
  let skipped = 0;
  for await (const page of pendingPages(session, job.registration, undefined, share)) {
    let newest: Pending | undefined;
    for (const pending of page) {
      if (busy.has(pending.cell.id) || setAsideFor(pending)) continue;
      const triedMs = job.pace.triedAtWallMs(pending.cell.id) ?? failedMs(pending);
      if (triedMs === undefined) newest = newest && notifiedMs(newest) >= notifiedMs(pending) ? newest : pending;
      else if (!oldest || triedMs < oldest.triedMs) oldest = { pending, triedMs };
    }
    if (newest) return { pending: newest, kind: "untried", skipped };
    skipped += page.length;
  }
  return { pending: oldest?.pending, kind: "tried", skipped };
}

/** One that has just been put back counts as untried. */
function failedMs({ records }: Pending): number | undefined {
  const failure = records.at(-1)?.notification.failure;
  return failure?.error === undefined ? undefined : failure.wallMs;
}

function notifiedMs({ records }: Pending): number {
  return records.at(-1)?.notification.wallMs ?? 0;
}
