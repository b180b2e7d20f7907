import { hasCode, PercolatorError } from "../base/errors.js";
import { describeCell, quote } from "../encoding/cell.js";
import type { Registration } from "../encoding/control-record.js";
import { progressRow, scanWholeRow } from "../encoding/keys.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { pendingPages, setAsideFor } from "./pending.js";
import { failureOf, type ObserverFailure } from "./progress.js";
import { registrations } from "./registry.js";
import { workersTroubles } from "./worker-report.js";

const settledPageRecords = 16;
const maxSettledPauseMs = 200;

/** Waits until the observers with these names, or all, have nothing left to do. */
export async function awaitSettled(session: Session, only?: readonly string[]): Promise<void> {
  const wait = new Wait(session);
  let busy = new Map<string, Registration>();
  for (;;) {
    const [marks, observers] = await Promise.all([progressMarks(session), registrations(session, only)]);
    const ofInterest = (all: Map<string, string>): string =>
      JSON.stringify(only ? observers.map(({ id }) => all.get(id)) : [...all]);
    const progress = async (): Promise<string> => ofInterest(await progressMarks(session));
    const before = ofInterest(marks);
    const states = await Promise.all(observers.map((observer) => stateOf(session, observer)));
    const found = observers.filter((_, index) => states[index] === "busy");
    // Work can appear behind the scan, but only from a run that has then marked its progress.
    if (found.length === 0 && (await progress()) === before) {
      const failure = states.find((state) => typeof state === "object");
      if (failure) throw failed(failure);
      return;
    }
    if (wait.waitedMs < session.timeoutMs / 2 && found.length > 0) busy = new Map();
    for (const observer of found) busy.set(observer.name, observer);
    try {
      const what = (): string =>
        `observers ${[...busy.keys()].map(quote).join(", ")} (is a worker running, and is there no cycle?)`;
      await wait.forRival(what, maxSettledPauseMs);
    } catch (error) {
      throw hasCode(error, "TIMEOUT") ? await withCause(session, error, [...busy.values()]) : error;
    }
  }
}

/** By observer id. */
async function progressMarks(session: Session): Promise<Map<string, string>> {
  const marks = new Map<string, string>();
  for await (const records of session.pages(scanWholeRow(progressRow, session.tuning.pageRecords, true)))
    for (const { column, revision } of records) marks.set(column, revision);
  return marks;
}

async function stateOf(session: Session, observer: Registration): Promise<"busy" | "idle" | ObserverFailure> {
  if (!observer.backfilled) return "busy";
  let failure: ObserverFailure | undefined;
  for await (const page of pendingPages(session, observer, Math.min(settledPageRecords, session.tuning.pageRecords))) {
    if (!page.every(setAsideFor)) return "busy";
    failure ??= page[0] && failureOf(observer, page[0]);
  }
  return failure ?? "idle";
}

function failed(failure: ObserverFailure): PercolatorError {
  const fault = `Observer ${quote(failure.observer)} gave up on ${describeCell(failure)}: ${failure.error}`;
  const message = `${fault}. All else is processed. See db.failures(), then call db.retryFailures().`;
  return new PercolatorError("OBSERVER_FAILED", message, { cause: failure });
}

/** The timeout, with the error that holds up one of the observers, if there is any. */
async function withCause(session: Session, timeout: PercolatorError, busy: Registration[]): Promise<PercolatorError> {
  const troubles = await workersTroubles(session);
  for (const observer of busy) {
    const error = troubles.get(observer.id) ?? (await errorInBacklog(session, observer));
    if (error !== undefined)
      return new PercolatorError("TIMEOUT", `${timeout.message} Observer ${quote(observer.name)} is failing: ${error}`);
  }
  return timeout;
}

/** Only the front of the backlog is read, which is where workers start. */
async function errorInBacklog(session: Session, observer: Registration): Promise<string | undefined> {
  for await (const page of pendingPages(session, observer)) {
    const waiting = page.filter((pending) => !setAsideFor(pending)).flatMap(({ records }) => records);
    if (waiting.length > 0)
      return waiting.find(({ notification }) => notification.failure?.error)?.notification.failure?.error;
  }
  return undefined;
}
