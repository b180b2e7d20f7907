import { clientsRow, scanRows, workersRow } from "../encoding/keys.js";
import { removeOldCatalogues } from "../io/catalogue.js";
import { currentControl, updateControl } from "../io/control.js";
import { renewalMs, unannouncedMs } from "../io/lease.js";
import { requireEveryPlace } from "../io/placed.js";
import { type Present, whoIsPresent } from "../io/presence.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Timestamp } from "../protocol/head.js";
import type { Key } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { sweeps } from "./sweeps.js";

/** How far one pass of the collector has come. Any client can take it up. */
export interface Pass {
  /** A safe point that was published before the pass began. */
  readonly line: Timestamp;
  readonly sweep: number;
  readonly after?: Key | undefined;
  /** Idle cells seen, for pacing the next pass. Counting garbage too would make each rest breed a longer one. */
  readonly heads: number;
}

/** Publishes a safe point at `targetTs`, or below it where an open transaction or snapshot needs that. */
export async function beginPass(session: Session, targetTs: Timestamp): Promise<Pass> {
  const [leases] = await Promise.all([foreignLeases(session), whoIsPresent(session, workersRow)]);
  const line = leases.reduce(
    (ts, lease) => Math.min(ts, lease.body),
    Math.min(targetTs, session.client.lease.oldestTs()),
  );
  await updateControl(session, (control) => (control.safePoint < line ? { safePoint: line } : undefined));
  return { line, sweep: 0, heads: 0 };
}

export function isComplete(pass: Pass): boolean {
  return pass.sweep === sweeps.length;
}

/** Does one page of work. */
export async function advancePass(session: Session, pass: Pass): Promise<Pass> {
  const { tuning, telemetry } = session.client;
  const { line } = pass;
  // A lock on a store that we do not know may still need a commit record on one that we do.
  requireEveryPlace(session, await currentControl(session));
  const { space, from = space, sweep } = sweeps[pass.sweep] as (typeof sweeps)[number];
  const all = { ...scanRows(space, tuning.pageRecords), start: { row: from, column: "" } };
  const { edge, idleHeads = 0 } = await sweep(session, pass.after ? scanAfter(all, pass.after) : all, line);
  const heads = pass.heads + idleHeads;
  if (edge) return { ...pass, after: edge, heads };
  // Not to the newest safe point: this pass has cleared locks only below its own.
  if (pass.sweep === 0)
    await updateControl(session, (control) => (control.pruneBelow < line ? { pruneBelow: line } : undefined));
  const next = { line, sweep: pass.sweep + 1, heads };
  if (!isComplete(next)) return next;
  await removeOldCatalogues(session, await currentControl(session));
  telemetry.count("collections");
  return next;
}

const maxRenewalWaitMs = 2000;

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
  return (await whoIsPresent<Timestamp>(session, clientsRow)).filter((lease) => lease.name !== session.client.name);
}
