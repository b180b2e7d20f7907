import { isDeepStrictEqual } from "node:util";
import type { Database } from "../api/database.js";
import { hasCode, ignore, invalid, PercolatorError } from "../base/errors.js";
import type { Expiry } from "../commit/work.js";
import { ackCell, encodeAck, noCommitTs, ownCommitTs } from "../encoding/ack.js";
import { type Cell, describeCell, nameOf, quote } from "../encoding/cell.js";
import { firstRetentionMs, isRegistered, type Registration, type Removal } from "../encoding/control-record.js";
import { computedEntryTable } from "../encoding/index-cells.js";
import { encodeValue } from "../encoding/value.js";
import { type Definition, register as registerIndex } from "../entries/registry.js";
import { setRetention } from "../gc/collector.js";
import { ensureIndexes } from "../indexes/build.js";
import { dropIndexes } from "../indexes/drop.js";
import type { Client } from "../io/client.js";
import { updateControl } from "../io/control.js";
import { notify } from "../io/notifications.js";
import type { Session } from "../io/session.js";
import { register, withRemovals } from "../observers/registry.js";
import { unregister } from "../observers/removal.js";
import type { Timestamp } from "../protocol/head.js";
import { runTransaction } from "../schedule/retry.js";
import type { Attempt } from "../transaction/attempt.js";
import { checkOptions, defaultSettings } from "../transaction/options.js";
import { checkedCell, checkName, definitionsOf, table } from "../transaction/table.js";
import { type BackupCounts, type BackupEntry, readBackup } from "./backup-format.js";
import { atLine, type TextSource } from "./lines.js";
import { awaitNoLocks, refuseData } from "./restore-target.js";
import { sessionOf } from "./session.js";
import { valueFromFirstJson, valueFromJson } from "./value-json.js";

export interface BackupOptions {
  /** Called with the number of cells so far. */
  onProgress?: ((cells: number) => void) | undefined;
}

const flushCells = 2000;
const flushBytes = 4 * 1024 * 1024;
/** Serializable, so that a target which gains data meanwhile is refused too. The source can be read only once. */
const settings = { ...defaultSettings, isolation: "serializable", maxAttempts: 1 } as const;

/** Reads a whole backup, and throws if it is truncated or damaged. It needs no database. */
export function verifyBackup(source: TextSource, options: BackupOptions = {}): Promise<BackupCounts> {
  checkOptions(options, ["onProgress"]);
  return readBackup(source, (_entry, _line, { cells }) => options.onProgress?.(cells)).then(({ counts }) => counts);
}

/** Throws what `restoreBackup` would if the database holds data. */
export function refuseUsedTarget(client: Client): Promise<void> {
  return runTransaction(client, defaultSettings, refuseData);
}

/** Loads a backup into a database that holds no data, in one transaction, with its observers and indexes. */
export async function restoreBackup(
  db: Database,
  source: TextSource,
  options: BackupOptions = {},
): Promise<BackupCounts> {
  checkOptions(options, ["onProgress"]);
  const session = sessionOf(db);
  await awaitNoLocks(session);
  let loader: Loader | undefined;
  try {
    const counts = await runTransaction(db.client, settings, async (attempt) => {
      await refuseData(attempt);
      loader = new Loader(attempt);
      return loader.load(source, options);
    });
    await loader?.handOver(session).catch(ignore);
    return counts;
  } catch (error) {
    const ownTs = loader?.attempt.oldestTs;
    // After an unknown outcome the acks may be there, and without their observers all would be processed again.
    if (ownTs && !hasCode(error, "COMMIT_UNKNOWN")) {
      await unregister(session, ({ madeBy }) => madeBy === ownTs, "undone").catch(ignore);
      if (loader?.hasIndexes) await takeBackIndexes(session, ownTs).catch(ignore);
    }
    throw error;
  }
}

/** A computed index is only unregistered: we have committed nothing to its table, and a recipe may be about to. */
async function takeBackIndexes(session: Session, ownTs: Timestamp): Promise<void> {
  await updateControl(session, ({ indexes }) => {
    const kept = indexes.filter(({ state, madeBy }) => state !== "computed" || madeBy !== ownTs);
    return kept.length < indexes.length ? { indexes: kept } : undefined;
  });
  await dropIndexes({ session }, ({ state, madeBy }) => state !== "computed" && madeBy === ownTs);
}

/** Turns entries into the writes of one transaction. Its commit notifies the observers of every cell. */
class Loader {
  hasIndexes = false;
  private readonly observers = new Map<string, Registration>();
  private readonly removals: Removal[] = [];
  /** Outputs that a new version was still clearing. Their cells are left out, as if it had finished. */
  private readonly cleared = new Set<string>();
  private weak: { observer: Registration; cell: Cell }[] = [];
  private bufferedBytes = 0;

  constructor(readonly attempt: Attempt) {
    attempt.upkeep.bringsComputedEntries = true;
  }

  async load(source: TextSource, { onProgress }: BackupOptions): Promise<BackupCounts> {
    const { buffer, session } = this.attempt;
    const { header, counts } = await readBackup(source, async (entry, line, { cells }, format) => {
      await this.add(entry, format).catch((error) => Promise.reject(atLine(line, error)));
      if (buffer.size + this.weak.length >= flushCells || this.bufferedBytes >= flushBytes) await this.flush();
      onProgress?.(cells);
    });
    await this.flush();
    const { retentionMs = firstRetentionMs } = header;
    // One that the target was given stays.
    if (session.client.control.latest.retentionMs === firstRetentionMs) await setRetention(session, retentionMs);
    const control = await updateControl(session, (current) => {
      const added = this.removals.filter(({ name }) => !current.observers.some((each) => each.name === name));
      const removedObservers = withRemovals(current, added);
      return isDeepStrictEqual(removedObservers, current.removedObservers) ? undefined : { removedObservers };
    });
    const removed = [...this.observers.values()].find(({ id }) => !isRegistered(control, id));
    if (!removed) return counts;
    throw new PercolatorError("CONFLICT", `Observer ${quote(removed.name)} was removed during the restore.`);
  }

  /** Once it has committed. Otherwise the next `ensureIndexes` would have to write. */
  async handOver(session: Session): Promise<void> {
    const isOwn = ({ madeBy }: Definition): boolean => madeBy === this.attempt.oldestTs;
    await updateControl(session, ({ indexes }) =>
      indexes.some(isOwn)
        ? { indexes: indexes.map((each) => (isOwn(each) ? { ...each, madeBy: undefined } : each)) }
        : undefined,
    );
  }

  private async add(entry: BackupEntry, format: number): Promise<void> {
    if (entry.kind === "observer") {
      const watch = { ...entry, name: checkName("observer", entry.name), table: checkName("table", entry.table) };
      const [registration] = await register(this.attempt.session, [watch], this.attempt.oldestTs);
      this.observers.set(entry.name, registration as Registration);
      for (const name of entry.clearing ?? []) this.cleared.add(name);
      return;
    }
    if (entry.kind === "removed observer") return void this.removals.push(entry);
    if (entry.kind === "index") return this.addIndex(entry);
    if (entry.kind === "computed index") return this.addComputedIndex(entry);
    if (entry.kind === "cell") {
      if (this.cleared.has(entry.table)) return;
      const cell = this.cellOf(entry.table, entry);
      const { deadlineMs } = entry;
      return this.write(
        cell,
        encoded(cell, entry.value, format),
        deadlineMs === undefined ? undefined : { deadlineMs },
      );
    }
    const observer = this.observers.get(entry.observer);
    if (!observer) throw invalid(`The backup is damaged: it has no observer ${quote(entry.observer)}.`);
    const cell = this.cellOf(observer.table, entry);
    if (entry.kind === "notification") return this.addWeak(observer, cell);
    const state = entry.value !== undefined && this.cleared.has(observer.table) ? "deleted" : entry.state;
    const commitTs = state === "processed" ? ownCommitTs : noCommitTs;
    const value = entry.value === undefined ? undefined : encoded(cell, entry.value, format);
    this.write(ackCell(observer.id, cell), encodeAck({ commitTs, value }));
    // Deleting the absent cell is what notifies the observer.
    if (state === "deleted") this.write(cell, undefined);
  }

  /** It comes before the cells, so there is nothing to fill. */
  private async addIndex({ table: owner, name, columns, unique }: Definition): Promise<void> {
    const { session, oldestTs: madeBy } = this.attempt;
    const [checked] = definitionsOf(table(owner, { indexes: { [name]: { columns, unique } } }));
    this.hasIndexes = true;
    await ensureIndexes({ session }, [{ ...(checked as Definition), madeBy }]);
  }

  /** Its entries are among the cells. It is registered so that plain writes heed it from the start. */
  private async addComputedIndex(definition: Definition): Promise<void> {
    const { session, oldestTs: madeBy } = this.attempt;
    const entries = checkName("table", computedEntryTable(definition));
    if (this.cleared.has(definition.table)) this.cleared.add(entries);
    this.hasIndexes = true;
    await registerIndex(session, { ...definition, madeBy }, "computed");
  }

  /** A weak notification counts once its transaction's primary has committed, so there must be a primary. */
  private addWeak(observer: Registration, cell: Cell): void {
    const { locks, buffer } = this.attempt;
    if (!locks.primary && buffer.size === 0) this.write(ackCell(observer.id, cell), undefined);
    this.weak.push({ observer, cell });
  }

  private cellOf(tableName: string, { row, column }: { row: string; column: string }): Cell {
    return checkedCell(table(tableName), row, column, this.attempt.session.client.maxKeyBytes);
  }

  private write(cell: Cell, value: Uint8Array | undefined, expiry?: Expiry): void {
    this.attempt.checkOpen();
    this.attempt.write(cell, value, expiry);
    this.bufferedBytes += value?.length ?? 0;
  }

  /** Not through `tx.notify`, which would hold them all in memory, and run the cell's other observers too. */
  private async flush(): Promise<void> {
    const { session, locks } = this.attempt;
    await this.attempt.flush();
    this.bufferedBytes = 0;
    const origin = locks.primary && { startTs: locks.name.startTs, primary: nameOf(locks.primary) };
    await Promise.all(this.weak.splice(0).map(({ observer, cell }) => notify(session, [observer], [cell], origin)));
  }
}

function encoded(cell: Cell, json: unknown, format: number): Uint8Array {
  return encodeValue(format === 1 ? valueFromFirstJson(json) : valueFromJson(json), () => describeCell(cell));
}
