import { scanRows, workersRow } from "../encoding/keys.js";
import { corrupt } from "../encoding/record.js";
import { removeOldCatalogues } from "../io/catalogue.js";
import { currentControl, updateControl } from "../io/control.js";
import { requireEveryPlace } from "../io/placed.js";
import { whoIsPresent } from "../io/presence.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Key, Page } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { belowLeases } from "./leases.js";
import { pipeline } from "./pipeline.js";
import { type Sweeping, sweeps } from "./sweeps.js";

/** How far one pass of the collector has come. Any client can take it up. Its line is a safe point that was published before it began. */
export interface Pass extends Sweeping {
  sweep: number;
  after?: Key | undefined;
  /** Records read so far. */
  read: number;
}

/** They are listed in the control record, which must stay small. */
const maxUnresolved = 64;

/** Publishes a safe point at `targetTs`, or below it where an open transaction or snapshot needs that. */
export async function beginPass(session: Session, targetTs: Timestamp): Promise<Pass> {
  const [line] = await Promise.all([belowLeases(session, targetTs), whoIsPresent(session, workersRow)]);
  await updateControl(session, (control) => (control.safePoint < line ? { safePoint: line } : undefined));
  return { line, sweep: 0, unresolved: {}, idle: 0, read: 0 };
}

export function isComplete(pass: Pass): boolean {
  return pass.sweep === sweeps.length;
}

/** Works until the pass is complete or `mayGoOn`, which is asked after each page, says no. After a failure, `pass` is void. */
export async function advancePass(session: Session, pass: Pass, mayGoOn: (records: number) => boolean): Promise<void> {
  const { tuning, telemetry } = session.client;
  requireEveryPlace(session, await currentControl(session));
  for (let goesOn = true; goesOn && !isComplete(pass); ) {
    const { space, from = space, keysOnly, sweep } = sweeps[pass.sweep] as (typeof sweeps)[number];
    const all = { ...scanRows(space, tuning.pageRecords, keysOnly), start: { row: from, column: "" } };
    const pages = async function* (): AsyncGenerator<Page["records"]> {
      do {
        const { records, more } = await session.call(pass.after ? scanAfter(all, pass.after) : all);
        const last = more ? records.at(-1) : undefined;
        pass.after = last && { row: last.row, column: last.column };
        pass.read += records.length;
        yield records;
        goesOn = mayGoOn(records.length);
      } while (goesOn && pass.after);
    };
    await pipeline(pages(), (records) => sweep(session, records, pass));
    // A lock on a store that we do not know may still need a commit record on one that we do.
    requireEveryPlace(session, await currentControl(session));
    if (pass.after) return;
    if (pass.sweep++ === 0) await allowPruning(session, pass);
  }
  if (!isComplete(pass)) return;
  await removeOldCatalogues(session, await currentControl(session));
  telemetry.count("collections");
}

/** Not to the newest safe point: this pass has cleared locks only below its own. */
async function allowPruning(session: Session, pass: Pass): Promise<void> {
  const { line } = pass;
  const names = Object.keys(pass.unresolved).map(Number);
  if (names.length > maxUnresolved)
    throw corrupt(`Damage keeps ${names.length} transactions from their outcome, so nothing is collected`);
  await updateControl(session, (control) => {
    const { pruneBelow, unresolved } = control;
    // One that an earlier pass found finished stays so: a late call has put its lock back.
    const held = names.filter((name) => name >= pruneBelow || unresolved?.includes(name));
    return pruneBelow < line ? { pruneBelow: line, unresolved: held.length > 0 ? held : undefined } : undefined;
  });
}
