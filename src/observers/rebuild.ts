import { headRow } from "../encoding/cell.js";
import { type Control, type Registration, registrationOf } from "../encoding/control-record.js";
import { scanRows } from "../encoding/keys.js";
import { currentControl } from "../io/control.js";
import type { Session } from "../io/session.js";
import { runTransaction } from "../schedule/retry.js";
import type { Key, Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import type { Attempt } from "../transaction/attempt.js";
import type { TransactionSettings } from "../transaction/options.js";
import { markCleared } from "./milestones.js";
import { endStrayRuns, removeStrayProgress } from "./removal.js";

/**
 * Comes before the first run of a new version: ends the runs of the older ones, and empties its outputs, a page in each
 * transaction. If it is cut short, any worker starts it again and finds less to do.
 */
export async function clearOutputs(
  session: Session,
  observer: Registration,
  settings: TransactionSettings,
  isStopped: () => boolean,
): Promise<void> {
  const isClearing = (control: Control): boolean => registrationOf(control, observer.id)?.clearing !== undefined;
  const clearPage = async (attempt: Attempt, scan: Scan): Promise<Key | undefined> => {
    const { cells, edge } = await attempt.view.page(scan, false);
    // Another worker may have finished, and this be the new output. If it finishes later, our deletes conflict with its.
    if (!isClearing(await currentControl(attempt.session))) return undefined;
    for (const { cell } of cells) attempt.write(cell, undefined);
    return edge;
  };
  await endStrayRuns(session);
  for (const table of observer.clearing ?? []) {
    for (let scan: Scan | undefined = scanRows(headRow(table, ""), session.tuning.pageRecords); scan; ) {
      if (isStopped()) return;
      const page: Scan = scan;
      const edge = await runTransaction(session.client, { ...settings, isolation: "snapshot" }, (attempt) =>
        clearPage(attempt, page),
      );
      scan = edge && scanAfter(page, edge);
    }
  }
  await removeStrayProgress(session);
  await markCleared(session, observer.id);
}
