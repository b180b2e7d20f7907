import { invalid } from "../base/errors.js";
import { reservationsOf } from "../contention/reservations.js";
import { clearOverdue, sweeperOf } from "../expiry/sweeper.js";
import type { Collector } from "../gc/collector.js";
import type { Job } from "../indexes/batches.js";
import { ensureIndexes, type IndexProgress } from "../indexes/build.js";
import { dropIndexes, dropTable } from "../indexes/drop.js";
import { type Client, databaseClosed } from "../io/client.js";
import { currentControl } from "../io/control.js";
import { Session } from "../io/session.js";
import type { Counters } from "../io/telemetry.js";
import type { Observer } from "../observers/observer.js";
import type { ObserverFailure, ObserverStatus } from "../observers/progress.js";
import { listFailures, observerStatuses, retryFailures } from "../observers/progress.js";
import { removeObserver } from "../observers/removal.js";
import { awaitSettled } from "../observers/settled.js";
import { Worker, type WorkerOptions } from "../observers/worker.js";
import { raiseEditions } from "../placement/compared-store.js";
import { Present, unsure } from "../read/present.js";
import { decide, parseName } from "../resolve/transaction-name.js";
import { anyCell, beginAside } from "../schedule/asides.js";
import { runTransaction } from "../schedule/retry.js";
import { Attempt } from "../transaction/attempt.js";
import type { IndexDeclarations, IndexKey } from "../transaction/declarations.js";
import type { Draft } from "../transaction/draft.js";
import { outerOf } from "../transaction/nesting.js";
import type { TransactionOptions, TransactionSettings } from "../transaction/options.js";
import { atLeast, checkOptions, wholeAtLeast, withOptions } from "../transaction/options.js";
import type { Hit } from "../transaction/page-reads.js";
import type { ListOptions } from "../transaction/query.js";
import { decoded, type Reads, type RowPage } from "../transaction/reads.js";
import { openSnapshot, type Snapshot } from "../transaction/snapshot.js";
import { type ColumnOf, checkedCell, checkName, definitionsOf, type Table, tableName } from "../transaction/table.js";
import { ManualTransaction, Transaction } from "../transaction/transaction.js";
import { WatchResults, watchesOf } from "../watch/watch.js";

export type WaitOptions = Pick<TransactionOptions, "timeoutMs" | "signal">;

export interface BuildOptions extends WaitOptions {
  /** Called after each few hundred rows. */
  onProgress?: ((progress: IndexProgress) => void) | undefined;
}

export interface Stats extends Counters {
  /** Batches sent to the store. */
  storeRequests: number;
  /** Operations in those batches. */
  storeOperations: number;
  /** Transactions and snapshots that are open now. */
  open: number;
}

/** `close` waits for background work while the store keeps answering: up to this many rounds of this length. */
const closeRounds = 8;
const closeRoundMs = 1250;

/** One client of a store. */
export class Database implements AsyncDisposable {
  /** @internal */
  readonly client: Client;
  readonly #defaults: TransactionSettings;
  readonly #collector: Collector;
  readonly #closeStore: () => Promise<void>;
  readonly #workers = new Set<Worker>();
  #present: Present | undefined;
  #closing: Promise<void> | undefined;

  /** @internal */
  constructor(client: Client, defaults: TransactionSettings, collector: Collector, closeStore: () => Promise<void>) {
    // Hidden, so that printing a database cannot print a store's password.
    this.client = client;
    Object.defineProperty(this, "client", { enumerable: false });
    this.#defaults = defaults;
    this.#collector = collector;
    this.#closeStore = closeStore;
  }

  /** Runs `fn` and commits. After a conflict it runs all of `fn` again, so `fn` should have no other effects. */
  transaction<T>(fn: (tx: Transaction) => T | Promise<T>, options?: TransactionOptions): Promise<T> {
    const { client } = this;
    try {
      if (typeof fn !== "function") throw invalid("transaction takes a function. For a manual one, use db.begin().");
      const settings = this.#settings(options);
      const body = (draft: Draft): T | Promise<T> => fn(new Transaction(draft));
      const run = (): Promise<T> => runTransaction(client, settings, body, body);
      // A subscriber's interest in the promise must not hide a rejection that the caller leaves unhandled.
      return client.telemetry.isHeard ? client.telemetry.enclose("transaction", run).then() : run();
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** The cell's value now, or `undefined` if it is absent. For a cell that exists and is not being written, that is one round trip. */
  get<Columns extends object, Column extends ColumnOf<Columns>>(
    table: Table<Columns>,
    row: string,
    column: Column,
  ): Promise<Columns[Column] | undefined> {
    const { client } = this;
    try {
      const settings = this.#settings(undefined);
      this.#present ??= new Present(new Session(client, settings));
      const cell = checkedCell(table, row, column, client.maxKeyBytes);
      const endAside = beginAside(client.runtime);
      return client.telemetry.time("read", this.#present.read(cell)).then((value) => {
        endAside?.((other) => other.is(cell));
        return value === unsure
          ? this.#read((reads) => reads.get(table, row, column))
          : decoded<Columns[Column]>(value);
      });
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** An object of the row's columns now, all from one snapshot, or `undefined` if it has none. */
  getRow<Columns extends object>(table: Table<Columns>, row: string): Promise<Partial<Columns> | undefined> {
    return this.#read((reads) => reads.getRow(table, row));
  }

  /**
   * Gives the result of `fn` at once, and again whenever what it read has changed. Each comes from one snapshot.
   * It may skip states, but never the last. The signal, `break` and `close` end the loop without an error.
   */
  watch<T>(fn: (reads: Reads) => T | Promise<T>, options: WaitOptions = {}): AsyncIterableIterator<T> {
    if (typeof fn !== "function") throw invalid("watch takes a function.");
    checkOptions(options, ["timeoutMs", "signal"]);
    return new WatchResults(this.client, this.#settings({ ...options, maxAttempts: Infinity }), fn);
  }

  /** Begins a transaction that the caller must commit or roll back. */
  async begin(options?: TransactionOptions): Promise<ManualTransaction> {
    const settings = this.#settings(options);
    const session = new Session(this.client, settings);
    session.check();
    const endAside = beginAside(this.client.runtime);
    const { firstTs, turns } = outerOf(this.client) ?? {};
    const attempt = new Attempt(session, settings, { kind: "last", horizon: clearOverdue, firstTs, turns });
    try {
      const announcement = this.client.lease.announcement();
      const { ts } = await attempt.view.ready;
      if (announcement) await session.guard(announcement);
      endAside?.(anyCell);
      return new ManualTransaction(attempt, ts);
    } catch (error) {
      await attempt.rollback();
      throw error;
    }
  }

  /** A read-only view of now, or of the past timestamp `at`. */
  async snapshot(options: WaitOptions & { at?: number | undefined } = {}): Promise<Snapshot> {
    checkOptions(options, ["at", "timeoutMs", "signal"]);
    const { at, ...patience } = options;
    const settings = this.#settings(patience);
    const endAside = beginAside(this.client.runtime);
    const ts = at === undefined ? at : wholeAtLeast("at", at, 0);
    const snapshot = await openSnapshot(this.client, settings, ts, clearOverdue);
    endAside?.(anyCell);
    return snapshot;
  }

  /** As `tx.list`, on a snapshot of its own. */
  list<Columns extends object, Indexes extends IndexDeclarations>(
    table: Table<Columns, Indexes>,
    options?: NoInfer<ListOptions<Columns, Indexes>>,
  ): Promise<RowPage<Columns>> {
    return this.#read((reads) => reads.list(table, options));
  }

  /** As `tx.find`, on a snapshot of its own. */
  find<Columns extends object, Indexes extends IndexDeclarations, Name extends keyof Indexes & string>(
    table: Table<Columns, Indexes>,
    index: Name,
    key: NoInfer<IndexKey<Columns, Indexes[Name]>>,
  ): Promise<Hit<Columns> | undefined> {
    return this.#read((reads) => reads.find(table, index, key));
  }

  /** Builds the tables' indexes that are missing, while writers go on. It takes up a build that was cut short. */
  async ensureIndexes(...tables: Table<object>[] | [...Table<object>[], BuildOptions]): Promise<void> {
    const last = tables.at(-1);
    const hasOptions = typeof last === "object" && last !== null && !Array.isArray(last) && !("name" in last);
    const options: BuildOptions = hasOptions ? (tables.pop() as BuildOptions) : {};
    checkOptions(options, ["onProgress", "timeoutMs", "signal"]);
    const { onProgress, ...patience } = options;
    if (onProgress !== undefined && typeof onProgress !== "function") throw invalid("onProgress must be a function.");
    const definitions = (tables as Table<object>[]).flatMap(definitionsOf);
    return this.#inBatches(patience, (job) => ensureIndexes(job, definitions, onProgress));
  }

  /** Removes an index and its entries. False if there was none. */
  dropIndex(table: Table<object>, name: string, options?: WaitOptions): Promise<boolean> {
    return this.#inBatches(options, (job) => {
      const [owner, doomed] = [tableName(table), checkName("index", name)];
      return dropIndexes(job, (index) => index.table === owner && index.name === doomed);
    });
  }

  /** Removes a table's indexes, and deletes its cells in many transactions. If it is cut short, call it again. */
  dropTable(table: Table<object>, options?: WaitOptions): Promise<void> {
    return this.#inBatches(options, (job) => dropTable(job, tableName(table)));
  }

  /** Settles a commit that was reported as `COMMIT_UNKNOWN`, from any client. The answer is for good. */
  outcome(transaction: string | undefined, options?: WaitOptions): Promise<"committed" | "aborted"> {
    return this.#inSession(options, async (session) => {
      const name = parseName(transaction as string);
      const nowTs = await session.timestamp();
      const { identity } = await currentControl(session);
      if (name.startTs >= nowTs || (name.database ?? identity) !== identity)
        throw invalid("That transaction is one of another database. Check the store and the namespace.");
      return (await decide(session, name, "force")).kind === "committed" ? "committed" : "aborted";
    });
  }

  /** Collects history older than `keepMs` (by default the store's retention) that no open snapshot needs, and then deletes overdue cells. */
  async gc(options: WaitOptions & { keepMs?: number | undefined } = {}): Promise<void> {
    checkOptions(options, ["keepMs", "timeoutMs", "signal"]);
    const { keepMs, ...patience } = options;
    if (keepMs !== undefined) atLeast("keepMs", keepMs, 0);
    return this.#inSession(patience, async (session) => {
      // In this order, since a full store may have no room for the deletes.
      await this.#collector.collect(session, keepMs);
      if (!this.client.control.latest.hasDeadlines) return;
      await clearOverdue(session);
      // What they held is history now, which goes so soon only if none is kept.
      if ((keepMs ?? this.client.control.latest.retentionMs) === 0) await this.#collector.collect(session, keepMs);
    });
  }

  /** Registers the observers if they are new, and runs them until the worker or the database is closed. */
  async startWorker(observers: readonly Observer[], options: WorkerOptions = {}): Promise<Worker> {
    const defaults = this.#settings(undefined);
    const worker: Worker = new Worker(this.client, () => this.#workers.delete(worker));
    this.#workers.add(worker);
    try {
      await worker.start(observers, options, defaults);
      return worker;
    } catch (error) {
      await worker.close();
      throw error;
    }
  }

  /** Waits until every acknowledged change, and all that follows from it, is processed: by the named `observers`, or all. */
  async settled(options: WaitOptions & { observers?: readonly string[] | undefined } = {}): Promise<void> {
    checkOptions(options, ["observers", "timeoutMs", "signal"]);
    const { observers, ...patience } = options;
    if (observers !== undefined && !Array.isArray(observers)) throw invalid("observers must be an array of names.");
    return this.#inSession(patience, (session) => awaitSettled(session, observers));
  }

  /** The registered observers, with their backlog and lag. It reads every notification. */
  observers(): Promise<ObserverStatus[]> {
    return this.#inSession(undefined, observerStatuses);
  }

  /** Streams the changes that were set aside, for one observer or all. */
  failures(observer?: string): AsyncIterableIterator<ObserverFailure> {
    return listFailures(new Session(this.client, { timeoutMs: this.#settings(undefined).timeoutMs }), observer);
  }

  /** Puts changes that were set aside back in the backlog, and gives their number. */
  retryFailures(observer?: string): Promise<number> {
    return this.#inSession(undefined, (session) => retryFailures(session, observer));
  }

  /** Removes an observer with its notifications and acks. Only a higher version brings it back. False if there was none. */
  removeObserver(name: string): Promise<boolean> {
    return this.#inSession(undefined, (session) => removeObserver(session, name));
  }

  /** What this client has done since it was opened. */
  stats(): Stats {
    const { telemetry, lease } = this.client;
    const [storeRequests, storeOperations] = [this.client.total("requests"), this.client.total("operations")];
    return { ...telemetry.counters, storeRequests, storeOperations, open: lease.holders.size };
  }

  /** Rolls back open transactions, and waits a bounded time for commits under way and for background work. */
  close(): Promise<void> {
    this.#closing ??= this.#shutDown();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  async #shutDown(): Promise<void> {
    const { client } = this;
    const { lease } = client;
    client.refusesUsers = true;
    for (const watch of watchesOf(client)) watch.end();
    if (this.#workers.size > 0) await Promise.all([...this.#workers].map((worker) => worker.close()));
    client.closing = true;
    this.#present?.session.cancel(databaseClosed);
    for (const holder of lease.holders.members()) holder.interrupt();
    sweeperOf(client).stop();
    this.#collector.stop();
    const finishing = client.idle().then(() => {
      lease.renew();
      reservationsOf(client).withdrawOwn();
      raiseEditions(client);
      return client.idle();
    });
    await client.whileAnswering(finishing, closeRoundMs, closeRounds);
    client.stop(databaseClosed());
    await this.#closeStore();
  }

  /** Nobody can tell how often this runs, so the default `maxAttempts` does not apply. */
  #read<T>(fn: (reads: Reads) => Promise<T>): Promise<T> {
    return this.transaction(fn, { maxAttempts: Infinity, commit: "auto" });
  }

  #settings(options: TransactionOptions | undefined): TransactionSettings {
    if (this.#closing) throw databaseClosed();
    return withOptions(this.#defaults, options);
  }

  #inBatches<T>(options: WaitOptions | undefined, work: (job: Job) => Promise<T>): Promise<T> {
    return this.#inSession(options, (session) => work({ session, signal: this.#settings(options).signal }));
  }

  async #inSession<T>(options: WaitOptions | undefined, work: (session: Session) => Promise<T>): Promise<T> {
    const session = new Session(this.client, this.#settings(options));
    try {
      return await work(session);
    } finally {
      session.cancel(databaseClosed);
    }
  }
}
