import { headRow } from "../encoding/cell.js";
import { entryTable, indexMark, indexOfTable, type StoredIndex } from "../encoding/index-cells.js";
import { scanRows } from "../encoding/keys.js";
import { named } from "../entries/registry.js";
import { includes } from "../entries/upkeep.js";
import { signalChange } from "../io/changes.js";
import { readControl, updateControl } from "../io/control.js";
import { tablesWithHeads } from "../io/heads.js";
import { newId, requirePlace } from "../io/placed.js";
import { isPut } from "../protocol/head.js";
import type { Key, Scan } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { inBatch, type Job } from "./batches.js";
import { forceLocks } from "./force-locks.js";

/** Unregisters the indexes, and deletes their entries and any that an earlier drop left. Says whether there were any. */
export async function dropIndexes(job: Job, isDoomed: (index: StoredIndex) => boolean): Promise<boolean> {
  const { session } = job;
  const control = await readControl(session);
  const found = control.indexes.filter(isDoomed);
  for (const index of found) {
    requirePlace(session, control, index);
    if (index.state === "computed") requirePlace(session, control, { table: entryTable(index) });
  }
  const doomed: StoredIndex[] = [];
  for (const index of found) doomed.push(index.state === "computed" ? await emptyComputed(job, index) : index);
  await updateControl(session, ({ indexes }) => {
    const kept = indexes.filter((index) => !(includes(doomed, index) && isDoomed(index)));
    return kept.length < indexes.length ? { indexes: kept } : undefined;
  });
  if (doomed.length > 0) signalChange(session.client);
  for await (const table of tablesWithHeads(session, indexMark)) {
    // Read after the table was seen, so that a new index is not taken for a dropped one.
    const { indexes } = await readControl(session);
    if (!indexes.some(({ id }) => id === indexOfTable(table))) await emptyEntries(job, table);
  }
  return doomed.length > 0;
}

export async function dropTable(job: Job, table: string): Promise<void> {
  await dropIndexes(job, (index) => index.table === table);
  await emptyTable(job, table);
}

/**
 * Nothing but the catalogue says that its table is an index's, and a namesake will use the same one. So a stand-in
 * keeps the name until the table is empty. Having another id, it ends the transactions that use the index.
 */
async function emptyComputed(job: Job, index: StoredIndex): Promise<StoredIndex> {
  const { session } = job;
  const { table, name, columns, unique, state } = index;
  const control = await updateControl(session, async (current) => {
    if (index.isDropping || !includes(current.indexes, index)) return undefined;
    const standIn = {
      id: await newId(session, current, table),
      table,
      name,
      columns,
      unique,
      state,
      isDropping: true,
    } as const;
    return { indexes: current.indexes.map((each) => (each.id === index.id ? standIn : each)) };
  });
  const standIn = named(control, table, name);
  if (!standIn?.isDropping) return index;
  // Another drop may finish first, and the entries are then those of a namesake.
  await emptyEntries(job, entryTable(standIn), async () => includes((await readControl(session)).indexes, standIn));
  return standIn;
}

async function emptyEntries(job: Job, table: string, isStillDue?: () => Promise<boolean>): Promise<void> {
  // A writer that still found the index could commit its entries above the snapshots that empty the table.
  await forceLocks(job.session, table, ({ change }) => isPut(change));
  await emptyTable(job, table, isStillDue);
}

async function emptyTable(job: Job, table: string, isStillDue?: () => Promise<boolean>): Promise<void> {
  for (let next: Scan | undefined = scanRows(headRow(table, ""), job.session.tuning.pageRecords); next; ) {
    const scan: Scan = next;
    const edge: Key | undefined = await inBatch(job, "snapshot", async (attempt) => {
      const { cells, edge } = await attempt.view.page(scan, false);
      if (isStillDue && !(await isStillDue())) return undefined;
      attempt.writeAll(cells);
      return edge;
    });
    next = edge && scanAfter(scan, edge);
  }
}
