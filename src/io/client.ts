import { hasCode, ignore, PercolatorError } from "../base/errors.js";
import { Latch } from "../base/listener.js";
import { onePer } from "../base/one-per.js";
import { atMost, type Runtime, randomName } from "../base/runtime.js";
import { keyOverheadBytes } from "../encoding/cell.js";
import type { ConnectOptions, Operation, Store, StoreTraits } from "../store/contract.js";
import { type ErrorListener, tellListener } from "./background-errors.js";
import { Batcher } from "./batcher.js";
import { KnownControl } from "./known-control.js";
import { Lease } from "./lease.js";
import { LockAges } from "./lock-ages.js";
import { Names } from "./names.js";
import { Oracle } from "./oracle.js";
import { recounting } from "./recount.js";
import type { Router } from "./router.js";
import { Telemetry } from "./telemetry.js";
import type { Tuning } from "./tuning.js";

export interface ClientSettings {
  readonly namespace: string;
  readonly durability: ConnectOptions["durability"];
  readonly lockTtlMs: number;
  readonly runtime: Runtime;
  readonly tuning: Tuning;
  readonly onError: ErrorListener;
}

/** Locks name their primary, so even a store with no limit gets one. */
const maxStoreKeyBytes = 16_384;

/** What the transactions of one open database share. */
export class Client {
  readonly name: string;
  readonly runtime: Runtime;
  readonly tuning: Tuning;
  readonly lockTtlMs: number;
  /** `"trust"` if any of its stores is trusted. */
  durability: ClientSettings["durability"];
  /** Each has a store check its server's settings again. */
  readonly verifiers: (() => Promise<unknown>)[];
  /** For table, row and column together. */
  readonly maxKeyBytes: number;
  /** Of the home store. */
  readonly batcher: Batcher;
  /** Only once the database is known to have tables on other stores. */
  router: Router | undefined;
  readonly oracle: Oracle;
  readonly telemetry: Telemetry;
  readonly lease: Lease;
  readonly lockAges: LockAges;
  readonly control: KnownControl;
  /** The store can commit in one phase. */
  isAtomic: boolean;
  /** The store has a clock. */
  readonly hasClock: boolean;
  /** Called when a commit of this client has left work for the observer with this id. */
  readonly onNotified = new Set<(observerId: string) => void>();
  /** Work that closing waits for. */
  readonly tasks = new Latch();
  /** From the call of `close` on. It is `closing` only once its workers have stopped. */
  refusesUsers = false;
  closing = false;
  private readonly onError: ErrorListener;

  constructor(
    store: Store,
    traits: StoreTraits,
    { namespace, durability, lockTtlMs, runtime, tuning, onError }: ClientSettings,
  ) {
    this.durability = durability;
    this.onError = onError;
    this.verifiers = [() => store.connect({ namespace, durability, create: false })];
    this.name = randomName(runtime);
    this.runtime = runtime;
    this.tuning = tuning;
    this.lockTtlMs = lockTtlMs;
    this.maxKeyBytes = Math.min(traits.maxKeyBytes, maxStoreKeyBytes) - keyOverheadBytes;
    this.batcher = new Batcher(store, namespace, traits.ordered, runtime);
    this.telemetry = new Telemetry({ client: this.name, namespace }, runtime, traits.server);
    this.lease = new Lease(this);
    const { optional = [] } = traits;
    this.oracle = new Oracle(
      this.batcher,
      optional.includes("count") ? new Names(runtime, this.lease.holders) : undefined,
    );
    if (this.oracle.names) this.batcher.recount = recounting(this.oracle, runtime);
    this.control = new KnownControl(this.batcher, this.runtime);
    this.isAtomic = traits.ordered && optional.includes("atomic");
    this.hasClock = optional.includes("time");
    this.lockAges = new LockAges(runtime);
  }

  /** Whether it goes to the home store alone, and so is in order with the timestamps of its batch. */
  isHome(operation: Operation): boolean {
    return this.router?.isHome(operation) ?? true;
  }

  /** The sum over all stores. */
  total(counter: "requests" | "operations" | "answered"): number {
    return this.batchers().reduce((sum, batcher) => sum + batcher[counter], 0);
  }

  /** Fails every call to every store. */
  stop(error: PercolatorError): void {
    for (const batcher of this.batchers()) batcher.stop(error);
  }

  checkOpen(): void {
    if (this.closing) throw databaseClosed();
  }

  wake(observerIds: Iterable<string>): void {
    for (const id of observerIds) for (const listener of this.onNotified) listener(id);
  }

  /** For an error that no caller is waiting to hear. */
  report(error: unknown): void {
    // Work that is cut short by `close` has not failed.
    if (hasCode(error, "CLOSED")) return;
    this.telemetry.count("backgroundFailures");
    tellListener(this.onError, error);
  }

  /** One of the `tasks`. If it fails, others finish it. The promise never rejects. */
  background(work: Promise<unknown>): Promise<void> {
    this.tasks.enter();
    return work.then(this.taskEnded, this.taskFailed);
  }

  /** Waits for `work` until a round goes by in which the store answers nothing, or the rounds are used up. Says whether it ended. */
  async whileAnswering(work: Promise<unknown>, roundMs: number, rounds: number): Promise<boolean> {
    let isDone = false;
    const done = work.catch(ignore).then(() => {
      isDone = true;
    });
    for (let round = 0, answered = -1; !isDone && answered < this.total("answered") && round < rounds; round++) {
      answered = this.total("answered");
      await atMost(this.runtime, roundMs, done);
    }
    return isDone;
  }

  /** Resolves once no background work is left. */
  async idle(): Promise<void> {
    await this.tasks.emptied();
  }

  private batchers(): Batcher[] {
    return [...(this.router?.batchers.values() ?? [this.batcher])];
  }

  private readonly taskEnded = (): void => this.tasks.leave();

  private readonly taskFailed = (error: unknown): void => {
    this.report(error);
    this.taskEnded();
  };
}

export function databaseClosed(): PercolatorError {
  return new PercolatorError("CLOSED", "The database is closed.");
}

/** Gives each client one of something that a higher layer keeps, made when it is first needed. */
export const perClient: <T>(make: (client: Client) => T) => (client: Client) => T = onePer;
