import { deadlineClockMs } from "../io/deadline-clock.js";
import { announceDeadlines } from "../io/deadlines.js";
import type { Session } from "../io/session.js";
import { maxDeadlineMs } from "../protocol/head.js";
import type { Mutation } from "./work.js";

/** Gives deadlines to the mutations that expire, as they leave for the store. Gives nothing if none does. */
export function dated(session: Session, mutations: readonly Mutation[]): Promise<Mutation[]> | undefined {
  if (!mutations.some(({ expiry }) => expiry)) return undefined;
  return announceDeadlines(session)
    .then(() => deadlineClockMs(session))
    .then((nowMs) =>
      mutations.map(({ cell, value, expiry }) => {
        if (!expiry) return { cell, value };
        const deadlineMs = "ttlMs" in expiry ? Math.ceil(nowMs + expiry.ttlMs) : expiry.deadlineMs;
        return { cell, value, deadlineMs: Math.min(deadlineMs, maxDeadlineMs) };
      }),
    );
}
