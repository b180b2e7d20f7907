import { hasCode, messageOf, PercolatorError } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import { type Ack, ackCell, decodeAck, encodeAck } from "../encoding/ack.js";
import type { Cell } from "../encoding/cell.js";
import { isRegistered, type Registration } from "../encoding/control-record.js";
import { progressKey } from "../encoding/keys.js";
import { encodeRecord } from "../encoding/record.js";
import { readHead } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { changedSince, type Timestamp } from "../protocol/head.js";
import { runTransaction } from "../schedule/retry.js";
import type { Put } from "../store/contract.js";
import type { Attempt } from "../transaction/attempt.js";
import type { TransactionSettings } from "../transaction/options.js";
import { decoded } from "../transaction/reads.js";
import { Transaction } from "../transaction/transaction.js";
import type { Observer } from "./observer.js";
import { laterNotifications, markFailure, type Pending, type StoredNotification } from "./pending.js";
import { type Demand, demandOf } from "./weak.js";

/** An observer as one worker runs it. */
export interface Job {
  readonly registration: Registration;
  readonly handler: Observer["handler"];
  readonly settings: TransactionSettings;
  readonly maxAttempts: number;
}

const markProgress: Put = { kind: "put", ...progressKey, value: encodeRecord(new Uint8Array(1)) };
const maxErrorLength = 2000;

/** Processes one cell's notifications, which were read before this call. Gives whether any of them could go. */
export async function processPending(session: Session, job: Job, pending: Pending): Promise<boolean> {
  const { client } = session;
  const { cell, records } = pending;
  const states = await Promise.all(records.map((record) => stateOf(session, job, record)));
  const isForced = states.some(({ kind }) => kind === "run");
  const seen: Seen = { ran: false, isQuiet: false, ts: 0 };
  if (isForced || states.some(({ kind }) => kind === "ordinary")) {
    try {
      const start = (): Promise<void> =>
        runTransaction(client, job.settings, (attempt) => run(attempt, job, cell, isForced, seen));
      await client.telemetry.enclose("observer", start, job.registration.name);
      if (seen.ran) client.telemetry.count("observerRuns");
    } catch (error) {
      // These say nothing about the handler, and the notification is still there for the next round.
      if (client.closing || job.settings.signal?.aborted || isPassing(error)) throw error;
      client.telemetry.count("observerFailures");
      // The notification may stand for a change that the handler has not been tried on, and that may mend things.
      if (seen.ran && !seen.isQuiet) return false;
      const tried = records.filter((_, index) => states[index]?.kind !== "undecided");
      await Promise.all(tried.map((record) => recordFailure(session, job, record, error)));
      return false;
    }
  }
  const removed = await removeServed(session, records, states, seen);
  // One run serves all the weak notifications that came before it, however many pages they fill.
  if (pending.endsPage && states.some(({ kind }) => kind === "run" || kind === "void")) {
    for await (const page of laterNotifications(session, job.registration, pending)) {
      // With no primary there is no commitTs, and nothing shows that the notification came before the run.
      const rest = page.filter(({ notification }) => notification.weak?.primary);
      // Each page of those takes a run, and looking past it every time would make a backlog quadratic.
      if (rest.length === 0) break;
      await removeServed(session, rest, await Promise.all(rest.map((record) => stateOf(session, job, record))), seen);
    }
  }
  return removed;
}

async function removeServed(
  session: Session,
  records: StoredNotification[],
  states: State[],
  seen: Seen,
): Promise<boolean> {
  const served = records.filter((_, index) => {
    const state = states[index] as State;
    if (state.kind === "ordinary") return seen.isQuiet;
    return state.kind === "void" || (state.kind === "run" && seen.ran && state.ts <= seen.ts);
  });
  if (served.length === 0) return false;
  // Tells `settled` that an empty scan may have missed the notifications that this run left behind its cursor.
  await session.share(markProgress);
  await Promise.all(served.map((record) => session.remove(record)));
  return true;
}

function isPassing(error: unknown): boolean {
  return hasCode(error, "TIMEOUT", "STORE_UNAVAILABLE", "COMMIT_UNKNOWN");
}

type State = Demand | { kind: "ordinary" };

function stateOf(session: Session, job: Job, { notification: { weak } }: StoredNotification): State | Promise<State> {
  if (!weak) return { kind: "ordinary" };
  const { observers } = session.client.control.latest;
  // A run could show the observer a put whose delete, from a writer that missed the registry, the backfill then skips.
  const isBackfilled = observers.some(({ id, backfilled }) => backfilled && id === job.registration.id);
  return isBackfilled ? demandOf(session, weak) : { kind: "undecided" };
}

/** What the latest attempt of a run found, also if its handler then threw. */
interface Seen {
  ran: boolean;
  /** No change was on its way to the cell beyond what the attempt saw. */
  isQuiet: boolean;
  /** Of its snapshot. */
  ts: Timestamp;
}

async function run(attempt: Attempt, job: Job, cell: Cell, isForced: boolean, seen: Seen): Promise<void> {
  const { id } = job.registration;
  const ackAt = ackCell(id, cell);
  const [{ version, value }, acked] = await Promise.all([attempt.view.read(cell), attempt.view.read(ackAt)]);
  const { head, commitTs } = version;
  const isLocked = head.lock !== undefined && head.lock.change.kind !== "lock";
  seen.ts = (await attempt.view.ready).ts;
  seen.isQuiet = !isLocked && !changedSince(head, seen.ts);
  const ack = acked.value && decodeAck(acked.value, acked.version.put?.commitTs);
  let now = commitTs === undefined ? undefined : { commitTs, value };
  // A processed delete is collected before its ack, and both may have gone between our two reads.
  if (now && !value && !ack) {
    const { oldest } = (await readHead(attempt.session, cell)).head;
    if (oldest === 0 || oldest > now.commitTs) now = undefined;
  }
  // The ack of a removed observer may have been collected. If it was absent, the registry has been read since.
  seen.ran = isRegistered(attempt.session.client.control.latest, id) && (isForced || !isProcessed(ack, now));
  if (!seen.ran) return;

  attempt.write(ackAt, now && encodeAck(now));
  // A removal that comes after this check finds the ack locked, and ends the run before it returns.
  attempt.commitOnlyIf((control) => {
    if (!isRegistered(control, id)) throw new PercolatorError("CONFLICT", "The observer was removed during its run.");
  });
  const change = { row: cell.row, column: cell.column, value: decoded(value), previous: decoded(ack?.value) };
  await job.handler(new Transaction(attempt), change);
}

/** A cell with no write has had its last delete collected, which happens only once that is processed. */
function isProcessed(ack: Ack | undefined, now: Ack | undefined): boolean {
  return now ? ack?.commitTs === now.commitTs : ack?.value === undefined;
}

function recordFailure(session: Session, job: Job, record: StoredNotification, error: unknown): Promise<unknown> {
  const { runtime } = session.client;
  const attempts = (record.notification.failure?.attempts ?? 0) + 1;
  return markFailure(session, record, {
    attempts,
    error: messageOf(error).slice(0, maxErrorLength),
    wallMs: runtime.wallMs(),
    retryAfterMs: attempts < job.maxAttempts ? backoffMs(runtime, attempts, 50, 60_000) : null,
  });
}
