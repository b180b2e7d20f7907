// A lock that stays would hold up a whole group, whatever its other members want. So those who write its cell wait for it
// outside, and then join again: one by one, a crowd would take longer than its timeout.
import { ignore } from "../base/errors.js";
import { conflict } from "../contention/conflict.js";
import { describeHolder } from "../contention/contest.js";
import type { Cell } from "../encoding/cell.js";
import { type Client, perClient } from "../io/client.js";
import { readHead } from "../io/heads.js";
import { Session } from "../io/session.js";
import { timedOut, Wait } from "../io/wait.js";
import { lockOf, type Timestamp } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";

/** All who wait for one lock share their looks at it. */
interface Vigil {
  readonly session: Session;
  /** Also if the store fails. */
  readonly ended: Promise<void>;
  waiters: number;
}

const vigilsOf = perClient(() => new Map<string, Vigil>());

/** It ends in a conflict, so that the next run has only the time that is then left. */
export async function waitOut(session: Session, cell: Cell, startTs: Timestamp): Promise<never> {
  const { client, timeoutMs } = session;
  const [vigils, id] = [vigilsOf(client), `${startTs} ${cell.id}`];
  const vigil = vigils.get(id) ?? beginVigil(client, cell, startTs);
  vigils.set(id, vigil);
  vigil.waiters++;
  try {
    const late = (): unknown => timedOut(timeoutMs, describeHolder(client, cell, startTs));
    await session.guard(vigil.ended, { limitMs: timeoutMs, late });
  } finally {
    if (--vigil.waiters === 0 && vigils.delete(id)) vigil.session.cancel(ignore);
  }
  throw conflict(cell, `was locked by transaction ${startTs}`);
}

function beginVigil(client: Client, cell: Cell, startTs: Timestamp): Vigil {
  const session = new Session(client, { timeoutMs: client.lockTtlMs, rivalMs: Infinity, background: true });
  return { session, ended: untilUnlocked(session, cell, startTs).catch(ignore), waiters: 0 };
}

async function untilUnlocked(session: Session, cell: Cell, startTs: Timestamp): Promise<void> {
  const resolver = new Resolver(session, "look");
  for (const wait = new Wait(session); ; await wait.forRival(() => describeHolder(session.client, cell, startTs))) {
    session.client.checkOpen();
    const found = await readHead(session, cell);
    const lock = lockOf(found.head, startTs);
    if (!lock || (await resolver.clear(found, lock))) return;
  }
}
