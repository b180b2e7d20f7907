import type { Database } from "../api/database.js";
import { PercolatorError } from "../base/errors.js";
import { headRow, quote, space } from "../encoding/cell.js";
import { type Catalogue, firstRetentionMs, isRegistered } from "../encoding/control-record.js";
import { isWholeAt, type StoredIndex } from "../encoding/index-cells.js";
import { decodeValue } from "../encoding/value.js";
import { checkSafePoint, readControl } from "../io/control.js";
import { headPages } from "../io/heads.js";
import { requireEveryPlace } from "../io/placed.js";
import type { Session } from "../io/session.js";
import { Wait } from "../io/wait.js";
import { viewPages } from "../read/pages.js";
import { Reader } from "../read/reader.js";
import { View } from "../read/view.js";
import type { Snapshot } from "../transaction/snapshot.js";
import { type BackupEntry, writeBackup } from "./backup-format.js";
import { shownDeadline } from "./deadline.js";
import { ackEntries } from "./export-observers.js";
import { weakEntries } from "./export-weak.js";
import { sessionOf } from "./session.js";
import { storedTables } from "./tables.js";
import { valueToJson } from "./value-json.js";

/**
 * Streams a backup as JSON Lines: one snapshot of all tables and of observers' state, with every commit that was
 * acknowledged before the first line. Writers go on meanwhile. A backup that fails midway has no trailer.
 */
export function exportBackup(db: Database): AsyncGenerator<string> {
  return linesOf(db, sessionOf(db));
}

async function* linesOf(db: Database, session: Session): AsyncGenerator<string> {
  const { retentionMs } = await readControl(session);
  yield* writeBackup(retentionMs === firstRetentionMs ? undefined : retentionMs, entriesOf(db, session));
}

async function* entriesOf(db: Database, session: Session): AsyncGenerator<BackupEntry> {
  await completeAsyncCommits(session);
  const { snapshot, catalogue } = await snapshotWithCatalogue(db, session);
  const { observers } = catalogue;
  try {
    for (const { name, table, column, version, outputs, clearing } of observers)
      yield { kind: "observer", name, table, column, version, outputs, clearing };
    for (const removal of catalogue.removedObservers) yield { kind: "removed observer", ...removal };
    const view = new View(session, { kind: "snapshot", at: snapshot.ts });
    await view.ready;
    // Only their definitions: a restore keeps the entries as any writer does. The rows may break one that is not built.
    for (const index of (await readControl(session)).indexes) {
      const { table, name, columns, unique } = index;
      if (isWholeAt(index, snapshot.ts)) yield { kind: "index", table, name, columns, unique };
    }
    for (const { table, name, columns, unique } of computedIndexes(catalogue))
      yield { kind: "computed index", table, name, columns, unique };
    for await (const table of tablesAt(session, snapshot.ts)) yield* cellEntries(session, view, table);
    yield* ackEntries(view, observers);
    // Last, since a commit in the snapshot is sure to have written its notifications only once we have met its locks.
    for (const observer of observers) yield* weakEntries(await view.ready, observer);
    // Otherwise a whole table, or an observer's acks, may have been collected before we came to them.
    const control = await checkSafePoint(session, snapshot.ts, () => "finish the export");
    requireEveryPlace(session, control);
    const removed = observers.find(({ id }) => !isRegistered(control, id));
    if (!removed) return;
    throw new PercolatorError(
      "CONFLICT",
      `Observer ${quote(removed.name)} was removed or replaced during the export. Run it again.`,
    );
  } finally {
    await snapshot.close();
  }
}

/**
 * An async commit whose owner died after acknowledging it gets its commitTs from whoever completes it. A fresh
 * snapshot that met one would have to start again, which a stream cannot. So we complete them first, and then
 * read at a fixed timestamp.
 */
async function completeAsyncCommits(session: Session): Promise<void> {
  const reader = new Reader(session, await session.now(), undefined, "past");
  for await (const heads of headPages(session, space.heads)) {
    await Promise.all(heads.filter(({ head }) => head.lock?.secondaries).map((primary) => reader.settled(primary)));
  }
}

/** The catalogue is outside every snapshot, so what a backup takes from it must be the same just before and just after. */
async function snapshotWithCatalogue(
  db: Database,
  session: Session,
): Promise<{ snapshot: Snapshot; catalogue: Catalogue }> {
  const stateOf = (catalogue: Catalogue): string =>
    JSON.stringify([
      catalogue.observers.map(({ id, clearing }) => [id, clearing]),
      computedIndexes(catalogue).map(({ id }) => id),
    ]);
  for (const wait = new Wait(session); ; wait.lostRace(() => "the observers to stop changing")) {
    const before = await readControl(session);
    const snapshot = await db.snapshot();
    let catalogue: Catalogue | undefined;
    try {
      const after = await readControl(session);
      if (stateOf(after) === stateOf(before)) catalogue = after;
    } finally {
      if (!catalogue) await snapshot.close();
    }
    if (catalogue) return { snapshot, catalogue };
  }
}

function computedIndexes({ indexes }: Catalogue): StoredIndex[] {
  return indexes.filter(({ state }) => state === "computed");
}

/** Every head of a table may have been buried since `ts`. */
async function* tablesAt(session: Session, ts: number): AsyncGenerator<string> {
  const seen = new Set<string>();
  for await (const table of storedTables(session)) {
    seen.add(table);
    yield table;
  }
  if (ts >= (await readControl(session)).buryBelow) return;
  for await (const table of storedTables(session, "graves")) if (!seen.has(table)) yield table;
}

async function* cellEntries(session: Session, view: View, table: string): AsyncGenerator<BackupEntry> {
  for await (const cells of viewPages(session, view, headRow(table, ""))) {
    for (const { cell, value, version } of cells) {
      const { row, column } = cell;
      yield {
        kind: "cell",
        table,
        row,
        column,
        value: valueToJson(decodeValue(value as Uint8Array)),
        ...shownDeadline(version?.put?.change),
      };
    }
  }
}
