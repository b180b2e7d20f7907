import { type Listener, tell } from "../base/listener.js";
import type { Wait } from "./wait.js";

/** How long to wait, and the error for when that is over. */
export interface Limit {
  readonly limitMs: number;
  late(): unknown;
}

/** Passes on the first end of a call: its answer, its limit, or the cancellation of all in `guards`. */
export class Guard<T> implements Listener<T> {
  cancelTimer: (() => void) | undefined;

  constructor(
    private readonly guards: Set<Listener<never>>,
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
    return this.guards.delete(this);
  }
}

/** Tries again after each failure, for as long as `wait` allows. */
export class Retrying<T> implements Listener<T> {
  constructor(
    private readonly wait: Wait,
    private readonly tryOnce: (listener: Listener<T>) => void,
    private readonly listener: Listener<T>,
  ) {}

  resolve(value: T): void {
    tell(this.listener, value);
  }

  reject(failure: unknown): void {
    this.wait.afterFailure(failure).then(
      () => this.tryOnce(this),
      (error) => this.listener.reject(error),
    );
  }
}
