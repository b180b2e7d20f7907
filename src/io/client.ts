import { ignore, PercolatorError } from "../base/errors.js";
import { Latch } from "../base/listener.js";
import { atMost, type Runtime, randomName } from "../base/runtime.js";
import { Reservations } from "../contention/reservations.js";
import { Turns } from "../contention/turns.js";
import { keyOverheadBytes } from "../encoding/cell.js";
import type { ConnectOptions, Store, StoreTraits } from "../store/contract.js";
import { Batcher } from "./batcher.js";
import { KnownControl } from "./control.js";
import { Lease } from "./lease.js";
import { LockAges } from "./lock-ages.js";
import { Oracle } from "./oracle.js";
import { Telemetry } from "./telemetry.js";
import type { Tuning } from "./tuning.js";

export interface ClientSettings {
  readonly namespace: string;
  readonly durability: ConnectOptions["durability"];
  readonly lockTtlMs: number;
  readonly runtime: Runtime;
  readonly tuning: Tuning;
}

/** Locks name their primary, so even a store with no limit gets one. */
const maxStoreKeyBytes = 16_384;

/** What the transactions of one open database share. */
export class Client {
  readonly name: string;
  readonly runtime: Runtime;
  readonly tuning: Tuning;
  readonly lockTtlMs: number;
  readonly durability: ClientSettings["durability"];
  /** Has the store check its server's settings again. */
  readonly verifySettings: () => Promise<unknown>;
  /** For table, row and column together. */
  readonly maxKeyBytes: number;
  readonly batcher: Batcher;
  readonly oracle: Oracle;
  readonly telemetry: Telemetry;
  readonly lease: Lease;
  readonly lockAges: LockAges;
  readonly control = new KnownControl();
  readonly turns = new Turns();
  readonly reservations = new Reservations(this);
  /** Called when a commit of this client has left work for the observer with this id. */
  readonly onNotified = new Set<(observerId: string) => void>();
  /** Work that closing waits for. */
  readonly tasks = new Latch();
  closing = false;

  constructor(
    store: Store,
    traits: StoreTraits,
    { namespace, durability, lockTtlMs, runtime, tuning }: ClientSettings,
  ) {
    this.durability = durability;
    this.verifySettings = () => store.connect({ namespace, durability, create: false });
    this.name = randomName(runtime);
    this.runtime = runtime;
    this.tuning = tuning;
    this.lockTtlMs = lockTtlMs;
    this.maxKeyBytes = Math.min(traits.maxKeyBytes, maxStoreKeyBytes) - keyOverheadBytes;
    this.batcher = new Batcher(store, namespace, traits.ordered, runtime);
    this.oracle = new Oracle(this.batcher);
    this.telemetry = new Telemetry({ client: this.name, namespace }, runtime, traits.server);
    this.lease = new Lease(this);
    this.lockAges = new LockAges(runtime);
  }

  checkOpen(): void {
    if (this.closing) throw databaseClosed();
  }

  wake(observerIds: Iterable<string>): void {
    for (const id of observerIds) for (const listener of this.onNotified) listener(id);
  }

  /** One of the `tasks`. If it fails, others finish it. The promise never rejects. */
  background(work: Promise<unknown>): Promise<void> {
    this.tasks.enter();
    return work.then(this.taskEnded, this.taskFailed);
  }

  /** Waits for `work` until a round goes by in which the store answers nothing, or the rounds are used up. */
  async whileAnswering(work: Promise<unknown>, roundMs: number, rounds: number): Promise<void> {
    let isDone = false;
    const done = work.catch(ignore).then(() => {
      isDone = true;
    });
    for (let round = 0, answered = -1; !isDone && answered < this.batcher.answered && round < rounds; round++) {
      answered = this.batcher.answered;
      await atMost(this.runtime, roundMs, done);
    }
  }

  /** Resolves once no background work is left. */
  async idle(): Promise<void> {
    await this.tasks.emptied();
  }

  private readonly taskEnded = (): void => this.tasks.leave();

  private readonly taskFailed = (): void => {
    this.telemetry.count("backgroundFailures");
    this.taskEnded();
  };
}

export function databaseClosed(): PercolatorError {
  return new PercolatorError("CLOSED", "The database is closed.");
}
