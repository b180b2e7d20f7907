import { invalid } from "../base/errors.js";
import { type Cell, describeCell, space } from "../encoding/cell.js";
import { isRegistered } from "../encoding/control-record.js";
import { indexOfTable } from "../encoding/index-cells.js";
import { observerOfAckTable, scanRows } from "../encoding/keys.js";
import type { StoredHead } from "../io/heads.js";
import { headPages } from "../io/heads.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import type { Lock } from "../protocol/head.js";
import { describeLock, Resolver } from "../resolve/resolver.js";
import type { Attempt } from "../transaction/attempt.js";
import { scanCells } from "../transaction/scan.js";
import { mayHoldValue } from "./tables.js";

/** Outwaits and clears what a restore that was killed has left. It stops at data, which will be refused anyway. */
export async function awaitNoLocks(session: Session): Promise<void> {
  const resolver = new Resolver(session, "look");
  for await (const heads of headPages(session, space.heads)) {
    if (heads.some(({ cell, head }) => !head.lock && mayHoldValue(head) && counts(session, cell))) return;
    const wait = new Wait(session);
    const clear = async (found: StoredHead, lock: Lock): Promise<void> => {
      while (!(await resolver.clear(found, lock))) await wait.forRival(describeLock(found.cell, lock), 200);
    };
    const [first, ...others] = heads.flatMap((found) =>
      found.head.lock ? [() => clear(found, found.head.lock as Lock)] : [],
    );
    // They are likely of one transaction, so one waits for all.
    await first?.();
    await Promise.all(others.map((start) => start()));
  }
}

/** Throws if the transaction sees any value. */
export async function refuseData(attempt: Attempt): Promise<void> {
  for await (const cell of scanCells(attempt, scanRows(space.heads, Infinity), false, (found) => found.cell)) {
    if (!counts(attempt.session, cell)) continue;
    const what = observerOfAckTable(cell.table) === undefined ? describeCell(cell) : "an observer's state";
    throw invalid(`The target is not empty: it holds data, such as ${what}. Restore into a new store or namespace.`);
  }
}

/** The acks of a removed observer only wait for the collector, and entries are no data without their rows. */
function counts(session: Session, cell: Cell): boolean {
  if (indexOfTable(cell.table) !== undefined) return false;
  const observerId = observerOfAckTable(cell.table);
  return observerId === undefined || isRegistered(session.client.control.latest, observerId);
}
