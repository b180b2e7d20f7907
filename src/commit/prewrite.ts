import { conflict, lostLock, overwritten } from "../contention/conflict.js";
import { Contest, type Obstacle } from "../contention/contest.js";
import { limits } from "../contention/policy.js";
import { reservationsOf } from "../contention/reservations.js";
import type { Cell } from "../encoding/cell.js";
import { carry } from "../io/bulk.js";
import { fileReminders } from "../io/deadlines.js";
import { readHead, StoredHead, swapHead } from "../io/heads.js";
import { segmentPut } from "../io/history.js";
import { changeFor } from "../io/long-values.js";
import { type Stamp, writeThenStamp } from "../io/order.js";
import { Wait } from "../io/wait.js";
import { type Change, type Head, type Lock, lockOf, type Timestamp } from "../protocol/head.js";
import { prewrite } from "../protocol/prewrite.js";
import { spill } from "../protocol/spill.js";
import { Resolver } from "../resolve/resolver.js";
import type { Put } from "../store/contract.js";
import { makesRoom } from "./room.js";
import type { Mutation, Writer } from "./work.js";

/** A put, a delete, or a lock that changes nothing. */
type Wanted = Mutation | { readonly cell: Cell; readonly value: "lock" };

/** A lock, and the head to try it on first, which may be out of date. */
class Claim {
  constructor(
    readonly lock: Lock,
    readonly found: StoredHead,
  ) {}
}

/** Locks that go out together. */
interface Round {
  readonly claims: readonly Claim[];
  readonly snapshotTs: Timestamp;
  readonly holdsOthers: boolean;
  readonly isCheap: boolean;
  readonly essential: boolean;
  readonly resolver: Resolver;
}

/** Locks cells before the commit: for a locking read or a flush. The first cell of a transaction is its primary. */
export async function lockCells(writer: Writer, wanted: readonly Wanted[]): Promise<void> {
  const { groupCells } = writer.session.tuning;
  for (let at = 0; at < wanted.length; at += groupCells) {
    const round = await prepare(writer, wanted.slice(at, at + groupCells), "hold");
    await placeAll(writer, round);
    await remind(writer, round);
  }
}

/** The paper's `Prewrite` for every cell, and then the commit's timestamp. */
export async function prewriteThenStamp(
  writer: Writer,
  mutations: readonly Mutation[],
  mode: "two-phase" | "async",
): Promise<Stamp> {
  const early = mode === "async" ? 0 : Math.max(0, mutations.length - writer.session.tuning.groupCells);
  if (early > 0) await lockCells(writer, mutations.slice(0, early));
  const round = await prepare(writer, mutations.slice(early), mode);
  const stamp = await writeThenStamp(writer.session, () => placeAll(writer, round));
  const reminding = remind(writer, round);
  if (reminding) await reminding;
  return stamp;
}

/** Once the round's locks all stand. */
function remind({ session, locks }: Writer, { claims }: Round): Promise<unknown> | undefined {
  if (!session.client.control.latest.hasDeadlines) return undefined;
  return fileReminders(
    session,
    claims.map(({ found }) => locks.heldHead(found.cell) as StoredHead),
  );
}

async function prepare(
  writer: Writer,
  wanted: readonly Wanted[],
  purpose: "hold" | "two-phase" | "async",
): Promise<Round> {
  const { session, identity, view, locks } = writer;
  locks.beginRound();
  const heads = await Promise.all(
    wanted.map(({ cell }) => locks.heldHead(cell) ?? view.knownHead(cell) ?? readHead(session, cell)),
  );
  const snapshotTs = (view.current ?? (await view.ready)).ts;
  // Locks that may stand for long need a name that the lease covers.
  const least = Math.max(purpose === "hold" ? snapshotTs : 0, ...heads.map(({ head }) => head.fence + 1));
  const { startTs } = await identity.forWriting(least);

  const data: Put[] = [];
  const changes = wanted.map((each): Change => {
    return each.value === "lock" ? { kind: "lock" } : changeFor(session.tuning, each, startTs, locks.sequence, data);
  });
  const essential = makesRoom(wanted);
  // A lock may name a long value only once that is stored.
  if (data.length > 0) await carry(session, essential ? data.map((put) => ({ ...put, essential })) : data);
  session.check();

  const holdsOthers = locks.primary !== undefined || wanted.length > 1;
  const isCheap = purpose !== "hold" && !locks.primary && !writer.isPressed && wanted.length <= limits.smallWrites;
  const secondaries = purpose === "async" ? wanted.slice(1).map(({ cell }) => cell) : undefined;
  const claims = heads.map(
    (found, at) => new Claim(locks.claim(found.cell, changes[at] as Change, secondaries), found),
  );
  return { claims, snapshotTs, holdsOthers, isCheap, essential, resolver: new Resolver(session, "look") };
}

/** Says whether each lock took one try. It ends only when all have, so that a release does not race the other swaps. */
async function placeAll(writer: Writer, round: Round): Promise<boolean> {
  const { session } = writer;
  const stopOthers = (error: unknown): void => session.doom(error);
  const tries = await Promise.all(round.claims.map((claim) => place(writer, round, claim).catch(stopOthers)));
  session.check();
  return tries.every((count) => count === 1);
}

/** Tries until the lock stands, and gives the number of tries. The first swap joins the batch that is open now. */
async function place(writer: Writer, round: Round, { lock, found }: Claim): Promise<number> {
  const { session, locks } = writer;
  const { cell } = found;
  const wait = new Wait(session);
  // If we have held our primary and its lock is gone, we were rolled back, and must never lock it again.
  const mustHold = !lock.primary && locks.primaryHead !== undefined;
  let contest: Contest | undefined;
  try {
    for (let tries = 1; ; tries++) {
      if (mustHold && !lockOf(found.head, lock.startTs)) throw lostLock(cell);
      const verdict = prewrite(found.head, lock, round.snapshotTs);
      if (verdict.kind === "changed") throw overwritten(cell);
      if (verdict.kind === "fenced") {
        session.telemetry.count("fenced");
        throw conflict(cell, "is closed to this transaction, because it or a later one was rolled back there");
      }
      let obstacle: Obstacle = "missed";
      if (verdict.kind === "locked") obstacle = verdict.lock;
      else if (verdict.kind === "place" && reservationsOf(session.client).isAwaited(cell, lock.firstTs))
        obstacle = "reserved";
      else {
        locks.mayHold(cell);
        const held = verdict.kind === "done" ? found : await swapIn(writer, round, found, verdict.head, wait);
        if (held) {
          locks.placed(held);
          return tries;
        }
      }
      contest ??= new Contest(round.resolver, lock, round, wait);
      found = await contest.overcome(found, obstacle);
      // Dated from before the wait, the lock could have expired by the time that it stands.
      lock = { ...lock, wallMs: session.runtime.wallMs() };
    }
  } finally {
    contest?.end();
  }
}

/** Saves the history that the commit will drop from the head alongside, so that it costs no round trip then. */
function swapIn(
  { session }: Writer,
  { essential }: Round,
  found: StoredHead,
  head: Head,
  wait: Wait,
): Promise<StoredHead | undefined> {
  const segment = head.lock?.change.kind === "lock" ? undefined : spill(head, session.tuning)?.segment;
  const swapping = swapHead(session, found, head, wait, essential);
  if (!segment) return swapping;
  return Promise.all([swapping, session.call(segmentPut(found.cell, segment, essential))]).then(
    ([held]) => held && new StoredHead(held.cell, held.head, held.revision, segment.until),
  );
}
