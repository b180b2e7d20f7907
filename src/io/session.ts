import type { PercolatorError } from "../base/errors.js";
import { Deferred, forward, type Listener } from "../base/listener.js";
import { limitTimer, type Runtime } from "../base/runtime.js";
import type { Timestamp } from "../protocol/head.js";
import type { Answers, Key, Operation, Page, Revision, Scan, ScanRow } from "../store/contract.js";
import { scanAfter } from "../store/key-range.js";
import { aborted, onAbort } from "./abort.js";
import { requestTimeoutMs, unanswered } from "./batcher.js";
import { Guard, type Limit, Retrying, type Send } from "./calls.js";
import type { Client } from "./client.js";
import { SentSwaps } from "./refusals.js";
import type { Telemetry } from "./telemetry.js";
import type { Tuning } from "./tuning.js";

export const defaultTimeoutMs = 30_000;
/** However short the timeout, a store that answers within this is making progress. */
const minCallMs = 1000;

export interface Patience {
  readonly timeoutMs: number;
  /** A shorter limit on each wait for another transaction. */
  readonly rivalMs?: number;
  readonly signal?: AbortSignal | undefined;
  /** `cancel` gives up the calls under way too. The default is whether it has a signal. */
  readonly cutsCalls?: boolean;
  /** Nobody awaits the work, so its pauses must not keep the process alive. */
  readonly background?: boolean;
}

/** A task that cleans up after itself when it cannot go on. */
export interface Doomable {
  doom(error: unknown): void;
}

export function backgroundSession(client: Client): Session {
  return new Session(client, { timeoutMs: Math.max(client.lockTtlMs, minCallMs), background: true });
}

/** One task's way to the store. It retries calls, bounds every wait, and can be cancelled. */
export class Session {
  readonly timeoutMs: number;
  readonly rivalMs: number;
  /** It has called a store other than the home, and the home's order says nothing of those calls. */
  hasLeftHome = false;
  /** Resolves once the calls that its cancellation cut off have ended. */
  cutOff: Promise<unknown> | undefined;
  private swaps: SentSwaps | undefined;
  private owner: Doomable | undefined;
  private readonly timers: "foreground" | "background";
  /** Calls are left to the batcher's own limit, unless ours is shorter. */
  private readonly callLimit: Limit | undefined;
  private readonly cutsCalls: boolean;
  private readonly stopWatching: (() => void) | undefined;
  private reason: (() => unknown) | undefined;
  private guards: Set<Guard<never>> | undefined;

  constructor(
    readonly client: Client,
    { timeoutMs, rivalMs = timeoutMs, signal, cutsCalls = signal !== undefined, background }: Patience = {
      timeoutMs: defaultTimeoutMs,
    },
  ) {
    this.timeoutMs = timeoutMs;
    this.rivalMs = rivalMs;
    this.cutsCalls = cutsCalls;
    this.timers = background ? "background" : "foreground";
    if (timeoutMs < requestTimeoutMs && !background) this.callLimit = callLimit(Math.max(timeoutMs, minCallMs));
    if (signal) this.stopWatching = this.watch(signal);
  }

  get runtime(): Runtime {
    return this.client.runtime;
  }

  get tuning(): Tuning {
    return this.client.tuning;
  }

  get telemetry(): Telemetry {
    return this.client.telemetry;
  }

  /** For a task that has more to do when it is doomed than to cancel its session. */
  belongTo(owner: Doomable): void {
    this.owner = owner;
  }

  doom(error: unknown): void {
    if (this.owner) this.owner.doom(error);
    else this.cancel(() => error);
  }

  /** From now on, calls and waits throw. The error is made only if someone needs it, since most sessions just end. */
  cancel(reason: () => unknown): void {
    if (this.reason) return;
    this.reason = reason;
    this.stopWatching?.();
    if (!this.guards) return;
    for (const guard of this.guards) {
      guard.reject(reason());
      if (guard.isCall) this.cutOff = Promise.all([this.cutOff, new Promise<void>((end) => (guard.onLateEnd = end))]);
    }
  }

  get isBackground(): boolean {
    return this.timers === "background";
  }

  get isCancelled(): boolean {
    return this.reason !== undefined;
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
      guard.cancelTimer = this.runtime.timer(delayMs, this.timers, () => guard.resolve());
    }
    return slept.promise;
  }

  /** Tries the operation until it is answered. It must be harmless to repeat. The first try joins the open batch. */
  call<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.ask((listener) => this.send(operation, listener));
  }

  callOnce<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.askOnce((listener) => this.send(operation, listener));
  }

  /** For the swaps from now on. */
  watchSwaps(): SentSwaps {
    this.swaps = new SentSwaps();
    return this.swaps;
  }

  /** As `call`, for an operation that many tasks send alike. */
  share<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return this.ask((listener) => this.route(operation, listener, "share"));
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

  /** A timestamp that nobody else gets. */
  timestamp(): Promise<Timestamp> {
    return this.ask((listener) => this.client.oracle.next(listener));
  }

  /** A timestamp at or above all that were given out before this call. */
  now(): Promise<Timestamp> {
    return this.ask((listener) => this.client.oracle.now(listener));
  }

  /** Makes tries until one is answered. Nobody has to await the promise. */
  ask<T>(send: Send<T>): Promise<T> {
    return new Retrying<T>(this, send).promise;
  }

  askOnce<T>(send: Send<T>): Promise<T> {
    const answer = new Deferred<T>();
    this.tryOnce(send, answer);
    return answer.promise;
  }

  /** A call is cut off only if that was asked for, or by a limit of our own. */
  tryOnce<T>(send: Send<T>, listener: Listener<T>): void {
    if (this.reason) listener.reject(this.reason());
    else if (!this.cutsCalls && !this.callLimit) send(listener);
    else send(Object.assign(this.guarding(listener, this.callLimit), { isCall: true }));
  }

  private send<O extends Operation>(operation: O, listener: Listener<Answers[O["kind"]]>): void {
    this.route(operation, this.swaps?.watch(operation, listener) ?? listener, "send");
  }

  private route<O extends Operation>(
    operation: O,
    listener: Listener<Answers[O["kind"]]>,
    how: "send" | "share",
  ): void {
    const { router, batcher } = this.client;
    if (!router) batcher[how](operation, listener);
    else if (!router.send(operation, listener, how)) this.hasLeftHome = true;
  }

  private watch(signal: AbortSignal): (() => void) | undefined {
    const reason = (): PercolatorError => aborted(signal);
    if (!signal.aborted) return onAbort(signal, () => this.doom(reason()));
    this.reason = reason;
    return undefined;
  }

  private guarding<T>(listener: Listener<T>, limit: Limit | undefined): Guard<T> {
    this.guards ??= new Set();
    const guard = new Guard(this.guards, listener);
    if (limit)
      guard.cancelTimer = limitTimer(this.runtime, limit.limitMs, this.timers, () => guard.reject(limit.late()));
    return guard;
  }
}

function callLimit(limitMs: number): Limit {
  return { limitMs, late: () => unanswered(limitMs) };
}
