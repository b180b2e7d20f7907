import { hasCode, messageOf, PercolatorError } from "../base/errors.js";
import { backoffMs } from "../base/runtime.js";
import { describeCell, quote } from "../encoding/cell.js";
import type { Failure } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import { HandlerTimeout } from "./handler.js";
import type { Job } from "./job.js";
import { hasFailed, markFailure, type Pending, type StoredNotification } from "./pending.js";

const defaultMaxAttempts = 8;
const maxErrorLength = 2000;
/** For failures that do not count, and so could not lengthen the pause by their number. */
const maxUncountedPauseMs = 5000;

/** Counts a failed run, and notes it in the notifications that it was for, which then wait or are set aside. */
export async function noteFailure(
  session: Session,
  job: Job,
  pending: Pending,
  records: readonly StoredNotification[],
  thrown: unknown,
): Promise<void> {
  const { client } = session;
  const { cell } = pending;
  const error = hasCode(thrown, "COMMIT_UNKNOWN") ? inDoubt(job, thrown) : thrown;
  const report = (fault: string, cure: string): void => {
    const message = `Observer ${quote(job.registration.name)} ${fault}. ${cure}. The error: ${messageOf(error)}`;
    client.report(new PercolatorError("OBSERVER_FAILED", message, { cause: error }));
  };
  client.telemetry.count("observerFailures");
  if (error instanceof PercolatorError) client.report(error);
  const isPoison =
    job.blame.failed(hasFailed(pending)) || pending.records.some(({ notification }) => notification.failure?.isPoison);
  const startsBackingOff = !isPoison && job.pace.failed(cell.id);
  const failures = records.map(({ notification }) => nextFailure(session, job, notification.failure, error, isPoison));
  const isSetAside = failures.some(({ retryAfterMs }) => retryAfterMs === null);
  // Whoever gives a limit wants failing cells out of the way, however many they are.
  if (isSetAside && hasLimit(job)) job.pace.forget();
  else if (startsBackingOff) report("backs off, since several cells failed in a row", "It resumes once one succeeds");
  const marked = await Promise.all(records.map((record, index) => markFailure(session, record, failures[index])));
  const streak = job.pace.isBackingOff || isPassing(error) ? 0 : job.streaks.failed(cell.id);
  if (isSetAside && marked.some(Boolean)) {
    job.streaks.end(cell.id);
    report(`gave up on ${describeCell(cell)}`, "See db.failures()");
  } else if (streak === defaultMaxAttempts) report(`keeps failing at ${describeCell(cell)}`, "It goes on trying");
}

/** The error's own advice is for a caller. Here the ack will tell. */
function inDoubt({ registration }: Job, cause: unknown): PercolatorError {
  const fault = `It is not known whether a run of observer ${quote(registration.name)} committed`;
  return new PercolatorError("COMMIT_UNKNOWN", `${fault}. If it did not, it is run again.`, { cause });
}

function hasLimit({ maxAttempts }: Job): boolean {
  return Number.isFinite(maxAttempts);
}

function nextFailure(
  { runtime }: Session,
  job: Job,
  last: Failure | undefined,
  error: unknown,
  isPoison: boolean,
): Failure {
  const { pace, maxAttempts = defaultMaxAttempts } = job;
  // An outage is not the cell's fault, and neither are the failures that led up to it.
  const mayBeOutage = !hasLimit(job) && !isPoison && !last?.isPutBack;
  const isForgiven = mayBeOutage && pace.isBackingOff;
  const earlier = !last || (mayBeOutage && last.wallMs <= pace.outageWallMs) ? 0 : last.attempts;
  const counts = !isForgiven && !isPassing(error);
  const attempts = earlier + (counts ? 1 : 0);
  const leastMs = isPoison && counts ? 0 : Math.min(maxUncountedPauseMs, 1.5 * (last?.retryAfterMs ?? 0));
  const pauseMs = Math.max(leastMs, backoffMs(runtime, Math.max(1, attempts), 50, 60_000));
  return {
    attempts,
    error: messageOf(error).slice(0, maxErrorLength),
    wallMs: runtime.wallMs(),
    retryAfterMs: counts && attempts >= maxAttempts ? null : pauseMs,
    ...(isPoison && { isPoison }),
    ...(last?.isPutBack && { isPutBack: true }),
  };
}

/** These say nothing about the handler or the cell. */
function isPassing(error: unknown): boolean {
  return hasCode(error, "TIMEOUT", "STORE_UNAVAILABLE", "COMMIT_UNKNOWN") && !(error instanceof HandlerTimeout);
}
