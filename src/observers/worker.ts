import { ignore, invalid } from "../base/errors.js";
import { atMost, randomName } from "../base/runtime.js";
import { workersRow } from "../encoding/keys.js";
import { putPresence } from "../encoding/presence-record.js";
import { type Client, databaseClosed } from "../io/client.js";
import { storeTimeMs } from "../io/clock.js";
import { readControl } from "../io/control.js";
import { renewalMs } from "../io/lease.js";
import { whoIsPresent } from "../io/presence.js";
import { backgroundSession, Session } from "../io/session.js";
import type { Revision } from "../store/contract.js";
import {
  checkOptions,
  type TransactionOptions,
  type TransactionSettings,
  wholeAtLeast,
  withOptions,
} from "../transaction/options.js";
import { Feed } from "./feed.js";
import type { Observer } from "./observer.js";
import { register } from "./registry.js";
import { Slots } from "./slots.js";

export interface WorkerOptions {
  /** Handlers under way at once. Default 32. */
  concurrency?: number | undefined;
  /** How often a handler may throw for one change before that is set aside. Default 8, over about five seconds. */
  maxAttempts?: number | undefined;
  /** Of the handlers' transactions. By default, that of the database. */
  isolation?: TransactionOptions["isolation"];
}

/** How long `close` lets handlers run on. */
const graceMs = 3000;

/** Runs observers until it is closed. Workers in any number of processes share the work. */
export class Worker implements AsyncDisposable {
  readonly #client: Client;
  readonly #session: Session;
  readonly #name: string;
  readonly #abort = new AbortController();
  #feeds: Feed[] = [];
  #running: Promise<unknown> = Promise.resolve();
  #revision: Revision | undefined;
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
    checkOptions(options, ["concurrency", "maxAttempts", "isolation"]);
    const slots = new Slots(wholeAtLeast("concurrency", options.concurrency ?? 32, 1));
    const maxAttempts = wholeAtLeast("maxAttempts", options.maxAttempts ?? 8, 1);
    const { signal } = this.#abort;
    const settings = withOptions(defaults, {
      isolation: options.isolation,
      commit: defaults.commit === "async" ? "auto" : defaults.commit,
      maxAttempts: Infinity,
      signal,
    });
    const registrations = await register(this.#session, observers);
    this.#feeds = registrations.map((registration, index) => {
      const { handler } = observers[index] as Observer;
      return new Feed(this.#session, { registration, handler, settings, maxAttempts }, slots);
    });
    await this.#announce(this.#session);
    if (this.#closing) throw databaseClosed();
    this.#client.onNotified.add(this.#wake);
    this.#running = Promise.all(this.#feeds.map((feed) => feed.run()));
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
    this.#feeds.find((feed) => feed.job.registration.id === observerId)?.wake();
  };

  async #stop(): Promise<void> {
    const client = this.#client;
    client.onNotified.delete(this.#wake);
    this.#cancelRenewal?.();
    for (const feed of this.#feeds) feed.stop();
    await atMost(client.runtime, graceMs, this.#running);
    this.#abort.abort();
    this.#session.cancel(databaseClosed);
    const revision = this.#revision;
    if (revision !== undefined) {
      const leaving = client.batcher.ask({ kind: "remove", row: workersRow, column: this.#name, expected: revision });
      await atMost(client.runtime, renewalMs(client), leaving);
    }
    this.#onClosed();
  }

  /** Says that we are alive, and splits each observer's notifications among the workers that are. */
  async #announce(session: Session): Promise<void> {
    const { lockTtlMs } = this.#client;
    const wallMs = await storeTimeMs(session);
    const body = this.#feeds.map((feed) => feed.job.registration.id);
    const [revision, workers] = await Promise.all([
      session.call(putPresence(workersRow, this.#name, { wallMs, lifeMs: lockTtlMs, body })),
      whoIsPresent<string[]>(session, workersRow),
      readControl(session),
    ]);
    this.#revision = revision;
    for (const feed of this.#feeds) {
      const others = workers.filter(({ name, body }) => name !== this.#name && body.includes(feed.job.registration.id));
      const share = { index: others.filter(({ name }) => name < this.#name).length, count: others.length + 1 };
      if (share.index === feed.share.index && share.count === feed.share.count) continue;
      feed.share = share;
      feed.wake();
    }
  }

  #scheduleRenewal(): void {
    const client = this.#client;
    this.#cancelRenewal = client.runtime.timer(renewalMs(client), "background", async () => {
      await this.#announce(backgroundSession(client)).catch(ignore);
      if (!this.#closing) this.#scheduleRenewal();
    });
  }
}

function checkObservers(observers: readonly Observer[]): void {
  if (!Array.isArray(observers) || !observers.every((each) => typeof each?.handler === "function")) {
    throw invalid("startWorker takes an array of observers, each made by observer(name, table, column, handler).");
  }
  const twice = observers.find(({ name }, index) => observers.findIndex((other) => other.name === name) < index);
  if (twice) throw invalid(`Two observers are named "${twice.name}".`);
}
