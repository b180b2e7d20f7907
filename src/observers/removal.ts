import { type Cell, headRow, space, systemMark } from "../encoding/cell.js";
import { isRegistered, type Registration } from "../encoding/control-record.js";
import { observerOfAckTable, observerPrefix, scanRows } from "../encoding/keys.js";
import { currentControl, updateControl } from "../io/control.js";
import { readHeads } from "../io/heads.js";
import type { Session } from "../io/session.js";
import type { Lock } from "../protocol/head.js";
import { Resolver } from "../resolve/resolver.js";
import type { Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { registrations } from "./registry.js";

/** Gives false if there was none of that name. Either way, no run of a removed observer commits afterwards. */
export async function removeObserver(session: Session, name: string): Promise<boolean> {
  const id = (await registrations(session)).find((observer) => observer.name === name)?.id;
  // An earlier call may have been cut short, or may still be under way.
  await (id === undefined ? endStrayRuns(session) : unregister(session, (observer) => observer.id === id));
  return id !== undefined;
}

/** Their notifications go now. The collector takes their acks, and whatever is left if this is cut short. */
export async function unregister(session: Session, isMeant: (observer: Registration) => boolean): Promise<void> {
  const ids = new Set<string>();
  const control = await updateControl(session, ({ observers }) => {
    for (const { id } of observers.filter(isMeant)) ids.add(id);
    return observers.some(isMeant) ? { observers: observers.filter((observer) => !isMeant(observer)) } : undefined;
  });
  await endStrayRuns(session);
  for (const id of [...ids].filter((each) => !isRegistered(control, each))) {
    for await (const records of session.pages(scanRows(observerPrefix(id), session.tuning.pageRecords, true))) {
      await Promise.all(records.map((record) => session.remove(record)));
    }
  }
}

/** A run checks the registry with its ack locked. So one that missed its observer's removal is found by that lock. */
async function endStrayRuns(session: Session): Promise<void> {
  const resolver = new Resolver(session, "force");
  for (let scan: Scan = scanRows(space.heads + systemMark, session.tuning.pageRecords); ; ) {
    const { heads, edge } = await readHeads(session, scan);
    const control = await currentControl(session);
    const isLive = ({ table }: Cell): boolean => isRegistered(control, observerOfAckTable(table) as string);
    const stray = heads.filter(({ cell, head }) => head.lock && !isLive(cell));
    await Promise.all(stray.map((found) => resolver.clear(found, found.head.lock as Lock)));
    const last = heads.at(-1)?.cell;
    if (!edge || !last) return;
    scan = isLive(last) ? { ...scan, start: scanRows(headRow(last.table, ""), 1).end } : scanAfter(scan, edge);
  }
}
