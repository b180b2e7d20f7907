import { ignore, invalid } from "../base/errors.js";
import { atMost, randomName } from "../base/runtime.js";
import type { Registration } from "../encoding/control-record.js";
import { progressRow, workersRow } from "../encoding/keys.js";
import { putPresence } from "../encoding/presence-record.js";
import { encodeRecord } from "../encoding/record.js";
import { type Client, databaseClosed } from "../io/client.js";
import { storeTimeMs } from "../io/clock.js";
import { renewalMs } from "../io/lease.js";
import { whoIsPresent } from "../io/presence.js";
import { backgroundSession, Session } from "../io/session.js";
import type { TransactionSettings } from "../transaction/options.js";
import { Blame } from "./blame.js";
import { Feed } from "./feed.js";
import type { Job } from "./job.js";
import { Lookout } from "./lookout.js";
import { checkRunOptions, type Observer, type RunOptions } from "./observer.js";
import { Pace } from "./pace.js";
import { register } from "./registry.js";
import { Streaks } from "./streaks.js";
import type { WorkerReport } from "./worker-report.js";

/** The defaults for each of the worker's observers. */
export type WorkerOptions = RunOptions;

const defaultConcurrency = 32;
/** Bound the worker's record. */
const maxTroubles = 50;
const maxTroubleLength = 500;
/** How long `close` lets handlers run on. */
const graceMs = 3000;

/** Runs observers until it is closed. Workers in any number of processes share the work. */
export class Worker implements AsyncDisposable {
  readonly #client: Client;
  readonly #session: Session;
  readonly #name: string;
  /** By observer id. */
  readonly #feeds = new Map<string, Feed>();
  #lookout: Lookout | undefined;
  #running: Promise<unknown> = Promise.resolve();
  /** Resolves when the last write of our record has ended. */
  #lastPut: Promise<unknown> | undefined;
  #cancelRenewal: (() => void) | undefined;
  #closing: Promise<void> | undefined;
  readonly #onClosed: () => void;

  /** @internal */
  constructor(client: Client, onClosed: () => void) {
    this.#client = client;
    this.#session = new Session(client);
    this.#name = randomName(client.runtime);
    this.#onClosed = onClosed;
  }

  /** @internal */
  async start(observers: readonly Observer[], options: WorkerOptions, defaults: TransactionSettings): Promise<void> {
    checkObservers(observers);
    checkRunOptions(options);
    for (const [index, registration] of (await register(this.#session, observers)).entries())
      this.#feeds.set(registration.id, this.#feedFor(registration, observers[index] as Observer, options, defaults));
    await this.#announce(this.#session);
    if (this.#closing) throw databaseClosed();
    this.#client.onNotified.add(this.#wake);
    this.#lookout = new Lookout(this.#session, this.#feeds);
    this.#running = Promise.all([...this.#feeds.values(), this.#lookout].map((each) => each.run()));
    this.#scheduleRenewal();
  }

  /** Lets the runs under way finish, for a bounded time. Notifications that are left wait for another worker. */
  close(): Promise<void> {
    this.#closing ??= this.#stop();
    return this.#closing;
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }

  readonly #wake = (observerId: string): void => {
    this.#feeds.get(observerId)?.wake();
  };

  #feedFor(
    registration: Registration,
    observer: Observer,
    options: WorkerOptions,
    defaults: TransactionSettings,
  ): Feed {
    const abort = new AbortController();
    const job: Job = {
      registration,
      handler: observer.handler,
      settings: {
        ...defaults,
        isolation: observer.isolation ?? options.isolation ?? defaults.isolation,
        commit: defaults.commit === "async" ? "auto" : defaults.commit,
        maxAttempts: Infinity,
        signal: abort.signal,
      },
      maxAttempts: observer.maxAttempts ?? options.maxAttempts,
      timeoutMs: observer.timeoutMs ?? options.timeoutMs,
      pace: new Pace(this.#client.runtime, observer.concurrency ?? options.concurrency ?? defaultConcurrency),
      blame: new Blame(),
      streaks: new Streaks(),
      markProgress: { kind: "put", row: progressRow, column: registration.id, value: encodeRecord(new Uint8Array(1)) },
    };
    return new Feed(this.#session, job, abort);
  }

  async #stop(): Promise<void> {
    const client = this.#client;
    client.onNotified.delete(this.#wake);
    this.#cancelRenewal?.();
    this.#lookout?.stop();
    for (const feed of this.#feeds.values()) feed.stop();
    await atMost(client.runtime, graceMs, this.#running);
    for (const feed of this.#feeds.values()) feed.cancel();
    this.#session.cancel(databaseClosed);
    // A renewal that is on its way may land late, or never be answered.
    const leaving = this.#lastPut && [this.#leave(), this.#lastPut.then(() => this.#leave())];
    if (leaving) await atMost(client.runtime, renewalMs(client), Promise.allSettled(leaving));
    this.#onClosed();
  }

  /** A record that stayed would keep our share from the other workers until it lapsed. */
  async #leave(): Promise<void> {
    const { batcher } = this.#client;
    const key = { row: workersRow, column: this.#name };
    const record = await batcher.ask({ kind: "get", ...key });
    if (record) await batcher.ask({ kind: "remove", ...key, expected: record.revision });
  }

  /** Says that we are alive, and splits each observer's notifications among the workers that are. */
  async #announce(session: Session): Promise<void> {
    const { lockTtlMs } = this.#client;
    const wallMs = await storeTimeMs(session);
    if (this.#closing) return;
    const troubles = [...this.#feeds].flatMap(([id, feed]) => {
      const trouble = feed.checkHealth();
      return trouble === undefined ? [] : [[id, trouble.slice(0, maxTroubleLength)] as const];
    });
    const paused = [...this.#feeds].filter(([, feed]) => feed.isPaused).map(([id]) => id);
    const body: WorkerReport = { observers: [...this.#feeds.keys()], paused, troubles: troubles.slice(0, maxTroubles) };
    const putting = session.call(putPresence(workersRow, this.#name, { wallMs, lifeMs: lockTtlMs, body }));
    this.#lastPut = putting.catch(ignore);
    const [, workers] = await Promise.all([putting, whoIsPresent<WorkerReport>(session, workersRow)]);
    const peers = workers.map(({ name, body }) => ({ name, ids: new Set(body.observers) }));
    const unserved = this.#client.control.latest.observers.filter(({ id }) => !peers.some(({ ids }) => ids.has(id)));
    for (const [id, feed] of this.#feeds) {
      feed.checkSuccessor(unserved);
      const others = peers.filter(({ name, ids }) => name !== this.#name && ids.has(id));
      const share = { index: others.filter(({ name }) => name < this.#name).length, count: others.length + 1 };
      if (share.index === feed.share.index && share.count === feed.share.count) continue;
      feed.share = share;
      feed.wake();
    }
  }

  #scheduleRenewal(): void {
    const client = this.#client;
    this.#cancelRenewal = client.runtime.timer(renewalMs(client), "background", async () => {
      await this.#announce(backgroundSession(client)).catch((error) => client.report(error));
      if (!this.#closing) this.#scheduleRenewal();
    });
  }
}

function checkObservers(observers: readonly Observer[]): void {
  if (!Array.isArray(observers) || !observers.every((each) => typeof each?.handler === "function")) {
    throw invalid("startWorker takes an array of observers, each made by observer(name, table, column, handler).");
  }
  const names = new Set<string>();
  const twice = observers.find(({ name }) => names.size === names.add(name).size);
  if (twice) throw invalid(`Two observers are named "${twice.name}".`);
}
