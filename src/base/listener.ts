import { ignore } from "./errors.js";

/** Hears how one call ended. The batcher and the oracle answer through these; above a session, all is promises. */
export interface Listener<T> {
  resolve(value: T): void;
  /** Also gets what `resolve` throws. It must not throw itself. */
  reject(error: unknown): void;
}

export function tell<T>(listener: Listener<T>, value: T): void {
  try {
    listener.resolve(value);
  } catch (error) {
    listener.reject(error);
  }
}

/** Tells the listener now if it can, or else once the promise settles. */
export function forward<T>(listener: Listener<T>, result: T | Promise<T>): void {
  if (!(result instanceof Promise)) tell(listener, result);
  else
    result.then(
      (value) => tell(listener, value),
      (error) => listener.reject(error),
    );
}

/** A listener with a promise. Nobody has to await it: when one of several calls fails, the others are left behind. */
export class Deferred<T> implements Listener<T> {
  readonly promise: Promise<T>;
  resolve!: (value: T) => void;
  private fail!: (error: unknown) => void;

  constructor() {
    this.promise = new Promise((resolve, reject) => {
      this.resolve = resolve;
      this.fail = reject;
    });
  }

  reject(error: unknown): void {
    this.promise.catch(ignore);
    this.fail(error);
  }
}

/** Counts work under way, for one who waits until there is none. */
export class Latch {
  private count = 0;
  private waiter: Deferred<void> | undefined;

  enter(): void {
    this.count++;
  }

  leave(): void {
    if (--this.count > 0) return;
    this.waiter?.resolve();
    this.waiter = undefined;
  }

  /** Gives nothing if there is nothing to wait for. */
  emptied(): Promise<void> | undefined {
    if (this.count === 0) return undefined;
    this.waiter ??= new Deferred();
    return this.waiter.promise;
  }
}

/** As `then`, but at once where there is no promise to wait for. */
export function andThen<T, R>(result: T | Promise<T>, next: (value: T) => R): R | Promise<R> {
  return result instanceof Promise ? result.then(next) : next(result);
}

/** As `Promise.all`, but it makes no promise where there is none to wait for. */
export function whenAll<T>(results: (T | Promise<T>)[]): T[] | Promise<T[]> {
  for (const result of results) if (result instanceof Promise) return Promise.all(results);
  return results as T[];
}
