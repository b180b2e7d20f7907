import { type Cell, cellOfKey, headRow, space, systemMark } from "../encoding/cell.js";
import { isRegistered, type Registration, versionOf } from "../encoding/control-record.js";
import { observerOfAckTable, observerPrefix, progressRow, scanRows, scanWholeRow } from "../encoding/keys.js";
import { signalChange } from "../io/changes.js";
import { currentControl, updateControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import type { Lock } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";
import type { Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { registrations, withRemovals } from "./registry.js";
import { readSoundHeads } from "./sound-heads.js";

/** Gives false if there was none of that name. Either way, no run of a removed observer commits afterwards. */
export async function removeObserver(session: Session, name: string): Promise<boolean> {
  const id = (await registrations(session)).find((observer) => observer.name === name)?.id;
  // An earlier call may have been cut short, or may still be under way.
  await (id === undefined ? endStrayRuns(session) : unregister(session, (observer) => observer.id === id, "removed"));
  return id !== undefined;
}

/**
 * Their notifications go now. The collector takes their acks, and whatever is left if this is cut short.
 * One that is `removed` comes back only with a higher version. One that is `undone` leaves no trace.
 */
export async function unregister(
  session: Session,
  isMeant: (observer: Registration) => boolean,
  fate: "removed" | "undone",
): Promise<void> {
  const ids = new Set<string>();
  const control = await updateControl(session, (current) => {
    const meant = current.observers.filter(isMeant);
    if (meant.length === 0) return undefined;
    for (const { id } of meant) ids.add(id);
    const removals = fate === "removed" ? meant.map((each) => ({ ...each, version: versionOf(each) })) : [];
    return {
      observers: current.observers.filter((each) => !isMeant(each)),
      removedObservers: withRemovals(current, removals),
    };
  });
  signalChange(session.client);
  await endStrayRuns(session);
  for (const id of [...ids].filter((each) => !isRegistered(control, each))) {
    for await (const records of session.pages(scanRows(observerPrefix(id), session.tuning.pageRecords, true))) {
      await Promise.all(records.map((record) => session.remove(record)));
    }
  }
  await removeStrayProgress(session);
}

/** The progress marks of observers that are gone. The registry is read after they were. */
export async function removeStrayProgress(session: Session): Promise<void> {
  for await (const records of session.pages(scanWholeRow(progressRow, session.tuning.pageRecords, true))) {
    const control = await currentControl(session);
    await Promise.all(
      records.filter(({ column }) => !isRegistered(control, column)).map((record) => session.remove(record)),
    );
  }
}

/** A run checks the registry with its ack locked. So one that missed its observer's removal is found by that lock. */
export async function endStrayRuns(session: Session): Promise<void> {
  const resolver = new Resolver(session, "force");
  for (let scan: Scan = scanRows(space.heads + systemMark, session.tuning.pageRecords); ; ) {
    const { heads, edge } = await readSoundHeads(session, scan);
    const control = await currentControl(session);
    const isLive = ({ table }: Cell): boolean => isRegistered(control, observerOfAckTable(table) as string);
    const stray = heads.filter(({ cell, head }) => head.lock && !isLive(cell));
    await Promise.all(stray.map((found) => resolver.clear(found, found.head.lock as Lock)));
    if (!edge) return;
    const last = cellOfKey(edge);
    scan = isLive(last) ? { ...scan, start: scanRows(headRow(last.table, ""), 1).end } : scanAfter(scan, edge);
  }
}
