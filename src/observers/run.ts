import { PercolatorError } from "../base/errors.js";
import { setRecent } from "../base/recent.js";
import { type Ack, ackCell, decodeAck, encodeAck, noCommitTs } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { isRegistered, registrationOf } from "../encoding/control-record.js";
import { readHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { changedSince, type Timestamp } from "../protocol/head.js";
import { runTransaction } from "../schedule/retry.js";
import type { Attempt } from "../transaction/attempt.js";
import { enclose, nestedAt } from "../transaction/nesting.js";
import { decoded } from "../transaction/reads.js";
import { noteFailure } from "./failure.js";
import { callHandler } from "./handler.js";
import type { Job } from "./job.js";
import { hasFailed, laterNotifications, type Pending, type StoredNotification } from "./pending.js";
import { RetryLater } from "./retry-later.js";
import { rememberedCells } from "./streaks.js";
import { type Demand, demandOf } from "./weak.js";
import { acknowledgeWriteBacks } from "./write-back.js";

/** Processes one cell's notifications, which were read before this call. Gives whether any of them could go. */
export async function processPending(session: Session, job: Job, pending: Pending): Promise<boolean> {
  const { client } = session;
  const { cell, records } = pending;
  const states = await Promise.all(records.map((record) => stateOf(session, job, record)));
  const weakTs = Math.min(...states.map((state) => (state.kind === "run" ? state.ts : Infinity)));
  const isForced = weakTs < Infinity;
  const seen: Seen = { ran: false, isQuiet: false, ts: 0, weakTs };
  if (isForced || states.some(({ kind }) => kind === "ordinary")) {
    try {
      const start = (): Promise<void> =>
        runTransaction(client, job.settings, (attempt) => run(attempt, job, cell, isForced, seen));
      await client.telemetry.enclose("observer", start, job.registration.name);
      if (seen.ran) {
        client.telemetry.count("observerRuns");
        job.pace.succeeded();
        job.streaks.end(cell.id);
        job.blame.succeeded(hasFailed(pending));
      }
    } catch (error) {
      if (client.refusesUsers || job.settings.signal.aborted) throw error;
      noteNesting(job, changeId(cell, seen), nestedAt(error));
      // The notification may stand for a change that the handler has not been tried on, and that may mend things.
      const tried = seen.ran && !seen.isQuiet ? [] : records.filter((_, index) => states[index]?.kind !== "undecided");
      if (error instanceof RetryLater) job.pace.pause(error.delayMs);
      else await noteFailure(session, job, pending, tried, error);
      return false;
    }
  }
  const removed = await removeServed(session, job, records, states, seen);
  // One run serves all the weak notifications that came before it, however many pages they fill.
  if (pending.endsPage && states.some(({ kind }) => kind === "run" || kind === "void")) {
    for await (const page of laterNotifications(session, job.registration, pending)) {
      // With no primary there is no commitTs, and nothing shows that the notification came before the run.
      const rest = page.filter(({ notification }) => notification.weak?.primary);
      // Each page of those takes a run, and looking past it every time would make a backlog quadratic.
      if (rest.length === 0) break;
      await removeServed(
        session,
        job,
        rest,
        await Promise.all(rest.map((record) => stateOf(session, job, record))),
        seen,
      );
    }
  }
  return removed;
}

function changeId({ id }: Cell, { commitTs }: Seen): string {
  return `${commitTs} ${id}`;
}

function noteNesting(job: Job, change: string, wanted: Cell | undefined): void {
  if (!wanted) return;
  job.nested ??= new Map();
  setRecent(job.nested, change, wanted, rememberedCells);
}

async function removeServed(
  session: Session,
  job: Job,
  records: StoredNotification[],
  states: State[],
  seen: Seen,
): Promise<boolean> {
  const served = records.filter((_, index) => {
    const state = states[index] as State;
    if (state.kind === "ordinary") return seen.isQuiet;
    return (
      state.kind === "void" || (state.kind === "run" && seen.ran && seen.weakTs <= state.ts && state.ts <= seen.ts)
    );
  });
  if (served.length === 0) return false;
  // Tells `settled` that an empty scan may have missed the notifications that this run left behind its cursor.
  await session.share(job.markProgress);
  await Promise.all(served.map((record) => session.remove(record)));
  return true;
}

type State = Demand | { kind: "ordinary" };

function stateOf(session: Session, job: Job, { notification: { weak } }: StoredNotification): State | Promise<State> {
  if (!weak) return { kind: "ordinary" };
  // A run could show the observer a put whose delete, from a writer that missed the registry, the backfill then skips.
  const isBackfilled = registrationOf(session.client.control.latest, job.registration.id)?.backfilled;
  return isBackfilled ? demandOf(session, weak) : { kind: "undecided" };
}

/** What the latest attempt of a run found, also if its handler then threw. */
interface Seen {
  ran: boolean;
  /** No change was on its way to the cell beyond what the attempt saw. */
  isQuiet: boolean;
  /** Of the cell's newest write. */
  commitTs?: Timestamp | undefined;
  /** Of its snapshot. */
  ts: Timestamp;
  /** Of the oldest weak notification that its ack owns up to. It serves none that is older. */
  readonly weakTs: Timestamp;
}

async function run(attempt: Attempt, job: Job, cell: Cell, isForced: boolean, seen: Seen): Promise<void> {
  const { id } = job.registration;
  const ackAt = ackCell(id, cell);
  const [{ version, value }, acked] = await Promise.all([attempt.view.read(cell), attempt.view.read(ackAt)]);
  const { head, commitTs } = version;
  const isLocked = head.lock !== undefined && head.lock.change.kind !== "lock";
  seen.ts = (await attempt.view.ready).ts;
  seen.commitTs = commitTs;
  seen.isQuiet = !isLocked && !changedSince(head, seen.ts);
  const ack = acked.value && decodeAck(acked.value, acked.version.put?.commitTs);
  let now = commitTs === undefined ? undefined : { commitTs, value };
  // A delete leaves its head only once it is processed, and its ack may then go too, or be replaced by one that names no
  // write. We may have read it just before, or in its grave.
  if (now && !value && !ack?.value && ack?.commitTs !== now.commitTs) {
    const { oldest } = (await readHead(attempt.session, cell)).head;
    if (oldest === 0 || oldest > now.commitTs) now = undefined;
  }
  // The ack of a removed observer may have been collected. If it was absent, the registry has been read since.
  seen.ran = isRegistered(attempt.session.client.control.latest, id) && (isForced || !isProcessed(ack, now));
  if (!seen.ran) return;

  const next = isForced ? { commitTs: noCommitTs, value, ...now, weakTs: seen.weakTs } : now;
  attempt.write(ackAt, next && encodeAck(next));
  // A removal that comes after this check finds the ack locked, and ends the run before it returns.
  attempt.commitOnlyIf((control) => {
    if (!isRegistered(control, id)) throw new PercolatorError("CONFLICT", "The observer was removed during its run.");
  });
  const handle = (): Promise<void> =>
    callHandler(attempt, job, cell, { value: decoded(value), previous: decoded(ack?.value) });
  const { session, identity } = attempt;
  const owns = (each: Cell): boolean => each.is(cell) || each.id === job.nested?.get(changeId(cell, seen))?.id;
  await (job.nested ? enclose({ session, owns, firstTs: identity.firstTs }, handle) : handle());
  attempt.returned();
  await acknowledgeWriteBacks(attempt, job.registration, cell, next);
}

/** A cell with no write has had its last delete collected, which happens only once that is processed. */
function isProcessed(ack: Ack | undefined, now: Ack | undefined): boolean {
  return now ? ack?.commitTs === now.commitTs : ack?.value === undefined;
}
