import { headRow } from "../encoding/cell.js";
import { covers, keysTable, progressCell, type StoredIndex } from "../encoding/index-cells.js";
import { DuplicateKeyError } from "../entries/duplicate-key.js";
import { reconcile } from "../entries/reconcile.js";
import { stillRegistered } from "../entries/registry.js";
import { readValue, writeOf } from "../entries/row-keys.js";
import { headPages, type StoredHead } from "../io/heads.js";
import { holdsValue } from "../protocol/head.js";
import type { Attempt } from "../transaction/attempt.js";
import { inBatch, type Job } from "./batches.js";

/** Few enough to commit in one phase, and seldom to meet a writer. */
const batchRows = 128;
const flushCells = 4000;

/** Gives every row its entries, starting where an earlier try got to. */
export async function fill(job: Job, index: StoredIndex, onRows: (rows: number) => void): Promise<void> {
  const { session } = job;
  const progress = progressCell(index);
  const save = (row: string | undefined): Promise<void> =>
    whileRegistered(job, index, (attempt) => attempt.writeAll([writeOf(progress, row)]));
  const from = await inBatch(job, "snapshot", ({ view }) => readValue<string>(view, progress));
  // A row that got its entries from a writer who knew of the index may have been deleted by one who did not.
  if (from === undefined)
    for await (const heads of headPages(session, headRow(keysTable(index), ""))) await fillRows(job, index, heads);
  let [rows, last] = [0, from];
  for await (const page of headPages(session, headRow(index.table, ""), from)) {
    const heads = page.filter(({ cell }) => covers(index, cell));
    await fillRows(job, index, heads);
    rows += rowsOf(page).filter((row) => row !== last).length;
    // Nothing is written for a table with no rows: a restore builds its indexes inside a transaction that has read all.
    if (rows > 0) last = page.at(-1)?.cell.row ?? last;
    if (rows > 0 && page.length > 0) await save(last);
    onRows(rows);
  }
  if (last !== undefined) await save(undefined);
}

/** By heads, not by a snapshot: a range in the read set would conflict with every write to the table. */
function rowsOf(heads: readonly StoredHead[]): string[] {
  return [...new Set(heads.filter(({ head }) => head.lock || holdsValue(head)).map(({ cell }) => cell.row))];
}

async function fillRows(job: Job, index: StoredIndex, heads: readonly StoredHead[]): Promise<void> {
  const rows = rowsOf(heads);
  const batches: Promise<void>[] = [];
  while (rows.length > 0) batches.push(fillBatch(job, index, rows.splice(0, batchRows)));
  // None may still be writing when a failure has the index dropped.
  await Promise.allSettled(batches);
  await Promise.all(batches);
}

function fillBatch(job: Job, index: StoredIndex, batch: readonly string[]): Promise<void> {
  let wanting = batch;
  return whileRegistered(job, index, async (attempt) => {
    const { view, session, buffer } = attempt;
    const { rows, refused } = await reconcile(
      { source: view, maxKeyBytes: session.client.maxKeyBytes },
      index,
      wanting,
    );
    for (const [row, error] of refused) throw buildFailure(index, row, error);
    const changed = rows.filter(({ isChanged }) => isChanged);
    // A writer that beats us to a row has made it right for good, so a busy row cannot keep a rerun from committing.
    wanting = changed.map(({ row }) => row);
    for (const { writes } of changed) {
      attempt.writeAll(writes);
      if (buffer.size >= flushCells) await attempt.flush();
    }
  });
}

function buildFailure({ table }: StoredIndex, row: string, error: unknown): unknown {
  if (!(error instanceof DuplicateKeyError)) return error;
  const advice = "The index was not built. Mend those rows, and call `db.ensureIndexes` again.";
  return new DuplicateKeyError(error.index, error.key, error.holder, { table, row }, advice);
}

function whileRegistered(job: Job, index: StoredIndex, body: (attempt: Attempt) => void | Promise<void>) {
  return inBatch(job, "serializable", (attempt) => {
    stillRegistered(job.session.client.control.latest, index);
    attempt.upkeep.use(index);
    return body(attempt);
  });
}
