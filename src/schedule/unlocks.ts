// A lock that stays would hold up a whole group, whatever its other members want. So those who need its cell wait for it
// outside, and then join again: one by one, a crowd would take longer than its timeout.
import { ignore } from "../base/errors.js";
import type { Cell } from "../encoding/cell.js";
import { perClient } from "../io/client.js";
import { readHead } from "../io/heads.js";
import { backgroundSession, type Session } from "../io/session.js";
import { timedOut, Wait } from "../io/wait.js";
import { lockOf, type Timestamp } from "../protocol/head.js";
import { describeLock, Resolver } from "../resolve/resolver.js";

const watchesOf = perClient(() => new Map<string, Promise<void>>());

/** All who wait for one lock share their looks at it. It may end sooner, as when the store fails. */
export function awaitUnlock(session: Session, cell: Cell, startTs: Timestamp): Promise<void> {
  const { client, timeoutMs } = session;
  const [watches, id] = [watchesOf(client), `${startTs} ${cell.id}`];
  const ended = (): undefined => void watches.delete(id);
  const watch = watches.get(id) ?? untilUnlocked(backgroundSession(client), cell, startTs).catch(ignore).then(ended);
  watches.set(id, watch);
  return session.guard(watch, {
    limitMs: timeoutMs,
    late: () => timedOut(timeoutMs, describeLock(cell, { startTs })()),
  });
}

async function untilUnlocked(session: Session, cell: Cell, startTs: Timestamp): Promise<void> {
  const resolver = new Resolver(session, "look");
  for (const wait = new Wait(session); ; await wait.forRival(describeLock(cell, { startTs }))) {
    session.client.checkOpen();
    const found = await readHead(session, cell);
    const lock = lockOf(found.head, startTs);
    if (!lock || (await resolver.clear(found, lock))) return;
  }
}
