import { clientsRow } from "../encoding/keys.js";
import type { Presence } from "../encoding/presence-record.js";
import { renewalMs, unannouncedMs } from "../io/lease.js";
import { type Present, whoIsPresent } from "../io/presence.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Timestamp } from "../protocol/head.js";

const maxRenewalWaitMs = 2000;

/** `targetTs`, or below it where an open transaction or snapshot needs that. */
export async function belowLeases(session: Session, targetTs: Timestamp): Promise<Timestamp> {
  const leases = await foreignLeases(session);
  return leases.reduce((ts, lease) => Math.min(ts, lease.body), Math.min(targetTs, session.client.lease.oldestTs()));
}

/**
 * A transaction that has just begun may have no lease yet, and a lease may still stand for one that has just ended.
 * Gives the first time to write one, and each that is in the way time for one renewal. `targetTs` is `ageMs` old.
 */
export async function awaitRenewals(session: Session, targetTs: Timestamp, ageMs: number): Promise<void> {
  if (ageMs < unannouncedMs) await session.sleep(unannouncedMs - ageMs);
  const limitMs = Math.min(1.5 * renewalMs(session.client), maxRenewalWaitMs);
  let stale = (await foreignLeases(session)).filter((lease) => lease.body < targetTs);
  for (const wait = new Wait(session); stale.length > 0 && wait.waitedMs < limitMs; ) {
    await session.sleep(limitMs / 16);
    const leases = await foreignLeases(session);
    stale = stale.filter((old) => leases.some(({ name, revision }) => name === old.name && revision === old.revision));
  }
}

async function foreignLeases(session: Session): Promise<Present<Timestamp>[]> {
  const { name, hasClock } = session.client;
  // Our own clock may run ahead, so a lease that holds something and seems to have lapsed gets time for a renewal.
  const graceMs = ({ lifeMs, body }: Presence<Timestamp>): number =>
    hasClock || body === Number.MAX_SAFE_INTEGER ? 0 : Math.min(lifeMs / 6, maxRenewalWaitMs);
  return (await whoIsPresent<Timestamp>(session, clientsRow, graceMs)).filter((lease) => lease.name !== name);
}
