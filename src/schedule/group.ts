import { ignore } from "../base/errors.js";
import { afterTick } from "../base/runtime.js";
import { successor } from "../base/text-order.js";
import { groupLocksAhead, groupReservationMs, limits } from "../contention/policy.js";
import { type IdRange, reservationsOf } from "../contention/reservations.js";
import type { Cell } from "../encoding/cell.js";
import type { Client } from "../io/client.js";
import { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import { Attempt } from "../transaction/attempt.js";
import type { TransactionSettings } from "../transaction/options.js";
import { idRange } from "./needs.js";
import type { Seat, Verdict } from "./seat.js";
import { SharedView } from "./shared-view.js";

/**
 * Runs the functions of several transactions one after another on one snapshot, and commits them as one. Each stands
 * at the commitTs, so all that any of them read is validated there. They all joined before the snapshot was taken, so
 * a group that writes nothing needs no check. Gives the members for whom there was no time or room.
 */
export async function commitGroup(client: Client, seats: readonly Seat[], contended: readonly Cell[]): Promise<Seat[]> {
  const settings = settingsFor(seats);
  // A lock that stays in the way of one member's cell must not hold up the rest.
  const timeoutMs = Math.min(...seats.map((seat) => seat.timeoutMs));
  const rivalMs = Math.min(timeoutMs, client.lockTtlMs / 3);
  const cutsCalls = seats.some(({ runs }) => runs.settings.signal);
  const session = new Session(client, { timeoutMs, rivalMs, cutsCalls });
  const firstTs = Math.min(...seats.map(({ runs }) => runs.firstTs ?? Infinity));
  const waiting = [...seats];
  const served: Seat[] = [];
  let later: Seat[] = [];
  const end = (verdict: Verdict): void => {
    for (const seat of served) seat.end(verdict);
  };
  const losses = Math.max(...seats.map(({ runs }) => runs.losses?.count ?? 0));
  const forMs = groupReservationMs(seats.flatMap(({ runs }) => runs.losses ?? []));
  const reservation = forMs > 0 ? await reserve(session, seats, contended, firstTs, forMs) : undefined;
  const isPressed = seats.some(({ runs }) => runs.isPressed);
  const attempt = new Attempt(session, settings, { kind: "light", firstTs, hasTurn: true, isPressed });
  try {
    client.checkOpen();
    const startedMs = client.runtime.elapsedMs();
    if (groupLocksAhead(losses, client.isAtomic && settings.commit === "auto")) await lockInTurn(attempt, contended);
    const shared = new SharedView(attempt);
    later = waiting.splice(await shared.readAhead(seats.map(({ runs }) => runs)));
    const budgetMs = Math.max(limits.groupMs, 4 * (client.runtime.elapsedMs() - startedMs));
    const writers = await serveInTurn(attempt, shared, waiting, served, budgetMs);
    // A stream that a member has not awaited shows within a tick.
    await afterTick(client.runtime);
    await attempt.commit();
    client.telemetry.count("groupCommits");
    for (const _ of served) client.telemetry.count("groupedTransactions");
    for (let more = writers - 1; more > 0; more--) client.telemetry.count("commits");
    end({ kind: "committed" });
  } catch (error) {
    await attempt.rollback(error);
    if (served.length === 0) served.push(...waiting.splice(0));
    end({ kind: "failed", error });
  }
  if (reservation) reservationsOf(client).withdraw(reservation);
  return [...waiting, ...later];
}

/** It only decides who goes first, so the group goes on without it if the store fails. */
function reserve(
  session: Session,
  seats: readonly Seat[],
  cells: readonly Cell[],
  firstTs: Timestamp,
  forMs: number,
): Promise<Revision | undefined> {
  const scanned = seats.flatMap(({ runs }) => runs.needs?.ranges.map(idRange) ?? []);
  const only = ({ id }: Cell): IdRange => [id, successor(id)];
  // A member hears of one lost cell at a time, so its others may be as hot.
  const all = [...cells.map(only), ...scanned, ...seats.flatMap(({ runs }) => runs.cells.map(only))];
  const ranges = [...new Map(all.map((range) => [range.join("\0"), range])).values()].slice(0, limits.smallReads);
  return reservationsOf(session.client).reserveRanges(session, { ranges }, firstTs, forMs).catch(ignore);
}

/** While it holds nothing, it may wait for any rival. So groups that want the same cells queue at the first of them. */
async function lockInTurn(attempt: Attempt, cells: readonly Cell[]): Promise<void> {
  const [first, ...others] = cells.toSorted((a, b) => (a.id < b.id ? -1 : 1));
  if (first) await attempt.lockAhead([first]);
  if (others.length > 0) await attempt.lockAhead(others);
}

function settingsFor(seats: readonly Seat[]): TransactionSettings {
  return {
    isolation: "serializable",
    commit: seats.every(({ runs }) => runs.settings.commit === "auto") ? "auto" : "two-phase",
    // For the commit point, past which nobody can leave and go on alone.
    timeoutMs: Math.max(...seats.map(({ timeoutMs }) => timeoutMs)),
    maxAttempts: Infinity,
    signal: undefined,
  };
}

/** Moves members from `waiting` to `served`, and gives the number who wrote. */
async function serveInTurn(
  attempt: Attempt,
  shared: SharedView,
  waiting: Seat[],
  served: Seat[],
  budgetMs: number,
): Promise<number> {
  const { session } = attempt;
  const { runtime } = session;
  const untilMs = runtime.elapsedMs() + budgetMs;
  const stopWatching = evictSlowMembers(session, shared, served, budgetMs);
  let writers = 0;
  try {
    do {
      session.check();
      const seat = waiting.shift() as Seat;
      if (seat.hasLeft) continue;
      served.push(seat);
      if (await seat.serve(shared, attempt)) writers++;
    } while (
      waiting.length > 0 &&
      attempt.buffer.size + attempt.weakCount < limits.groupCells &&
      runtime.elapsedMs() < untilMs
    );
    return writers;
  } finally {
    stopWatching();
  }
}

/** Most members never wait, and then no timer gets to fire. */
function evictSlowMembers(
  { runtime }: Session,
  shared: SharedView,
  served: readonly Seat[],
  budgetMs: number,
): () => void {
  let last = { seat: served.at(-1), sinceMs: 0, reads: -1 };
  const look = (): void => {
    const seat = served.at(-1);
    const nowMs = runtime.elapsedMs();
    const isIdle = shared.endedReads === last.reads && !shared.isReading;
    if (seat === last.seat && (isIdle || nowMs - last.sinceMs > budgetMs)) seat?.evict();
    last = { seat, sinceMs: seat === last.seat ? last.sinceMs : nowMs, reads: shared.endedReads };
    cancel = runtime.timer(limits.idleMemberMs, "foreground", look);
  };
  let cancel = runtime.timer(limits.idleMemberMs, "foreground", look);
  return () => cancel();
}
