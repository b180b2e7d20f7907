import { PercolatorError } from "../base/errors.js";
import { Deferred, forward, type Listener } from "../base/listener.js";
import { controlKey } from "../encoding/keys.js";
import { encodeJson } from "../encoding/record.js";
import type { Timestamp } from "../protocol/head.js";
import type { Answers, Key, Operation, Page, Revision, Scan, ScanRow } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { aborted, onAbort } from "./abort.js";
import { requestTimeoutMs, unanswered } from "./batcher.js";
import { Guard, inThisContext, type Limit, Retrying } from "./calls.js";
import type { Client } from "./client.js";
import { type Control, decodeControl, getControl } from "./control.js";
import { Wait } from "./wait.js";

export const defaultTimeoutMs = 30_000;
/** However short the timeout, a store that answers within this is making progress. */
const minCallMs = 1000;

export interface Patience {
  readonly timeoutMs: number;
  readonly signal?: AbortSignal | undefined;
  /** Nobody awaits the work, so its pauses must not keep the process alive. */
  readonly background?: boolean;
}

/** A task that cleans up after itself when it cannot go on. */
export interface Doomable {
  doom(error: unknown): void;
}

type ControlChange = Partial<Control> | undefined;

export function backgroundSession(client: Client): Session {
  return new Session(client, { timeoutMs: Math.max(client.lockTtlMs, minCallMs), background: true });
}

/** One task's way to the store. It retries calls, bounds every wait, and can be cancelled. */
export class Session {
  readonly timeoutMs: number;
  /** The owner of the session, if it has more to do on an abort than cancel it. */
  owner: Doomable | undefined;
  private readonly timers: "foreground" | "background";
  /** Calls are left to the batcher's own limit, unless ours is shorter. */
  private readonly callLimit: Limit | undefined;
  private readonly stopWatching: (() => void) | undefined;
  private reason: (() => unknown) | undefined;
  private guards: Set<Listener<never>> | undefined;

  constructor(
    readonly client: Client,
    { timeoutMs, signal, background }: Patience = { timeoutMs: defaultTimeoutMs },
  ) {
    this.timeoutMs = timeoutMs;
    this.timers = background ? "background" : "foreground";
    if (timeoutMs < requestTimeoutMs && !background) this.callLimit = callLimit(Math.max(timeoutMs, minCallMs));
    if (signal) this.stopWatching = this.watch(signal);
  }

  /** From now on, calls and waits throw. The error is made only if someone needs it, since most sessions just end. */
  cancel(reason: () => unknown): void {
    if (this.reason) return;
    this.reason = reason;
    this.stopWatching?.();
    if (this.guards) for (const guard of this.guards) guard.reject(reason());
  }

  check(): void {
    if (this.reason) throw this.reason();
  }

  /** Gives up on `work` when the session is cancelled, or at the limit. */
  guard<T>(work: Promise<T>, limit?: Limit): Promise<T> {
    const result = new Deferred<T>();
    const guard = this.guarding(result, limit);
    forward(guard, work);
    if (this.reason) guard.reject(this.reason());
    return result.promise;
  }

  sleep(delayMs: number): Promise<void> {
    const slept = new Deferred<void>();
    if (this.reason) slept.reject(this.reason());
    else {
      const guard = this.guarding(slept, undefined);
      guard.cancelTimer = this.client.runtime.timer(delayMs, this.timers, () => guard.resolve());
    }
    return slept.promise;
  }

  /** One try of a call. It joins the batch that is open now. */
  send<O extends Operation>(operation: O, listener: Listener<Answers[O["kind"]]>): void {
    if (this.reason) listener.reject(this.reason());
    else this.client.batcher.send(operation, this.caller(listener));
  }

  /** One try to take a timestamp. */
  stamp(listener: Listener<Timestamp>): void {
    if (this.reason) listener.reject(this.reason());
    else this.client.oracle.next(this.caller(listener));
  }

  /** Makes tries until one is answered. They must be harmless to repeat. */
  persist<T>(tryOnce: (listener: Listener<T>) => void, listener: Listener<T>): void {
    tryOnce(new Retrying(new Wait(this), tryOnce, listener));
  }

  call<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.ask((listener) => this.send(operation, listener));
  }

  /** As `call`, for an operation that many tasks send alike. */
  share<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.ask((listener) => {
      if (this.reason) listener.reject(this.reason());
      else this.client.batcher.share(operation, this.caller(listener));
    });
  }

  /** Removes a record unless it has changed since it was read. */
  remove({ row, column, revision }: Key & { revision: Revision }): Promise<boolean> {
    return this.call({ kind: "remove", row, column, expected: revision });
  }

  async *pages(first: Scan | ScanRow): AsyncGenerator<Page["records"]> {
    for (let scan = first; ; ) {
      const { records, more } = await this.call(scan);
      yield records;
      if (!more) return;
      scan = scanAfter(scan, records.at(-1) as Key);
    }
  }

  timestamp(): Promise<Timestamp> {
    return this.ask((listener) => this.stamp(listener));
  }

  /** The control record as of some moment after every answer so far. An ordered store sends it with each batch. */
  control(): Control | Promise<Control> {
    return this.client.batcher.ordered ? this.client.control.latest : this.readControl();
  }

  readControl(): Promise<Control> {
    return this.share(getControl).then((record) => this.client.control.accept(record));
  }

  /** Applies `change` until it has nothing left to do, which also covers a swap whose answer was lost. */
  async updateControl(change: (control: Control) => ControlChange | Promise<ControlChange>): Promise<Control> {
    for (const wait = new Wait(this); ; wait.lostRace(() => "the control record")) {
      const record = await this.call(getControl);
      this.client.control.accept(record);
      const control = decodeControl(record);
      const changes = await change(control);
      if (!changes) return control;
      const value = encodeJson({ ...control, ...changes, version: control.version + 1 });
      await this.call({ kind: "swap", ...controlKey, expected: record?.revision, value });
    }
  }

  /** Rejects unless everything that was read so far at `ts` is known to have been safe from collection. */
  checkSafePoint(ts: Timestamp, what: () => string): Control | Promise<Control> {
    const known = this.control();
    if (!(known instanceof Promise) && ts >= known.safePoint) return known;
    return Promise.resolve(known).then((control) => {
      if (ts >= control.safePoint) return control;
      this.client.telemetry.count("tooOld");
      const fault = `Cannot ${what()}: timestamp ${ts} is below the collector's safe point ${control.safePoint}`;
      throw new PercolatorError("SNAPSHOT_TOO_OLD", `${fault}. Start again, or raise retentionMs.`);
    });
  }

  private ask<T>(tryOnce: (listener: Listener<T>) => void): Promise<T> {
    const answer = new Deferred<T>();
    this.persist(tryOnce, answer);
    return answer.promise;
  }

  private watch(signal: AbortSignal): (() => void) | undefined {
    const reason = (): PercolatorError => aborted(signal);
    if (!signal.aborted) return onAbort(signal, () => (this.owner ? this.owner.doom(reason()) : this.cancel(reason)));
    this.reason = reason;
    return undefined;
  }

  /** A call is cut off only by a signal or a limit of our own. */
  private caller<T>(listener: Listener<T>): Listener<T> {
    const heard = this.client.telemetry.isHeard ? inThisContext(listener) : listener;
    return this.stopWatching || this.callLimit ? this.guarding(heard, this.callLimit) : heard;
  }

  private guarding<T>(listener: Listener<T>, limit: Limit | undefined): Guard<T> {
    this.guards ??= new Set();
    const guard = new Guard(this.guards, listener);
    if (limit)
      guard.cancelTimer = this.client.runtime.timer(limit.limitMs, this.timers, () => guard.reject(limit.late()));
    return guard;
  }
}

function callLimit(limitMs: number): Limit {
  return { limitMs, late: () => unanswered(limitMs) };
}
