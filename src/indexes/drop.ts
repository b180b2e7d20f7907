import { headRow } from "../encoding/cell.js";
import { entryTable, indexMark, indexOfTable, type StoredIndex } from "../encoding/index-cells.js";
import { scanRows } from "../encoding/keys.js";
import { includes } from "../entries/upkeep.js";
import { signalChange } from "../io/changes.js";
import { readControl, updateControl } from "../io/control.js";
import { tablesWithHeads } from "../io/heads.js";
import { requirePlace } from "../io/placed.js";
import { isPut } from "../protocol/head.js";
import type { Key, Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { inBatch, type Job } from "./batches.js";
import { forceLocks } from "./force-locks.js";

/** Unregisters the indexes, and deletes their entries and any that an earlier drop left. Says whether there were any. */
export async function dropIndexes(job: Job, isDoomed: (index: StoredIndex) => boolean): Promise<boolean> {
  const { session } = job;
  const control = await readControl(session);
  const doomed = control.indexes.filter(isDoomed);
  for (const index of doomed) requirePlace(session, control, index);
  // Nothing but the catalogue says that these tables are an index's, so they go while it still does.
  for (const index of doomed) if (index.state === "computed") await emptyTable(job, entryTable(index));
  await updateControl(session, ({ indexes }) => {
    const kept = indexes.filter((index) => !(includes(doomed, index) && isDoomed(index)));
    return kept.length < indexes.length ? { indexes: kept } : undefined;
  });
  if (doomed.length > 0) signalChange(session.client);
  for await (const table of tablesWithHeads(session, indexMark)) {
    // Read after the table was seen, so that a new index is not taken for a dropped one.
    const { indexes } = await readControl(session);
    if (indexes.some(({ id }) => id === indexOfTable(table))) continue;
    // A writer that still found the index could commit its entries above the snapshots that empty the table.
    await forceLocks(session, table, ({ change }) => isPut(change));
    await emptyTable(job, table);
  }
  return doomed.length > 0;
}

export async function dropTable(job: Job, table: string): Promise<void> {
  await dropIndexes(job, (index) => index.table === table);
  await emptyTable(job, table);
}

async function emptyTable(job: Job, table: string): Promise<void> {
  for (let next: Scan | undefined = scanRows(headRow(table, ""), job.session.tuning.pageRecords); next; ) {
    const scan: Scan = next;
    const edge: Key | undefined = await inBatch(job, "snapshot", async (attempt) => {
      const { cells, edge } = await attempt.view.page(scan, false);
      attempt.writeAll(cells);
      return edge;
    });
    next = edge && scanAfter(scan, edge);
  }
}
