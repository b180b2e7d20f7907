import { AsyncResource } from "node:async_hooks";
import { Deferred, type Listener, tell } from "../base/listener.js";
import { Wait, type Waiter } from "./wait.js";

/** Makes one try of a call. */
export type Send<T> = (listener: Listener<T>) => void;

/** How long to wait, and the error for when that is over. */
export interface Limit {
  readonly limitMs: number;
  late(): unknown;
}

/** Passes on the first end of a call: its answer, its limit, or the cancellation of all in `guards`. */
export class Guard<T> implements Listener<T> {
  cancelTimer: (() => void) | undefined;
  /** It guards a call to the store, which goes on when the guard ends. */
  isCall = false;
  onLateEnd: (() => void) | undefined;

  constructor(
    private readonly guards: Set<Guard<never>>,
    private readonly listener: Listener<T>,
  ) {
    guards.add(this);
  }

  resolve(value: T): void {
    if (this.end()) tell(this.listener, value);
  }

  reject(error: unknown): void {
    if (this.end()) this.listener.reject(error);
  }

  private end(): boolean {
    this.cancelTimer?.();
    this.onLateEnd?.();
    return this.guards.delete(this);
  }
}

/** One call's promise. It tries again after each failure, for as long as the session's patience lasts. */
export class Retrying<T> extends Deferred<T> {
  private readonly startedMs: number;
  private wait: Wait | undefined;
  /** A batch fails in one async context, but telemetry must reach its subscribers in that of each caller. */
  private readonly context: AsyncResource | undefined;

  constructor(
    private readonly session: Waiter & { tryOnce(send: Send<T>, listener: Listener<T>): void },
    private readonly send: Send<T>,
  ) {
    super();
    this.startedMs = session.runtime.elapsedMs();
    if (session.telemetry.isHeard) this.context = new AsyncResource("percolator-kv");
    session.tryOnce(send, this);
  }

  override reject(failure: unknown): void {
    this.wait ??= new Wait(this.session, this.startedMs);
    const { wait, context } = this;
    (context?.runInAsyncScope(wait.afterFailure, wait, failure) ?? wait.afterFailure(failure)).then(
      () => this.session.tryOnce(this.send, this),
      (error) => super.reject(error),
    );
  }
}
