import { clearTimeout, nextTick, now, performance, random, setImmediate, setTimeout } from "./unfaked.js";
import { onUnhandled } from "./unhandled.js";

/** Time and chance. They are passed in, so that the simulator runs the production code. */
export interface Runtime {
  /** Wall time in milliseconds. It may jump, and clients may disagree on it. */
  wallMs(): number;
  /** Milliseconds since some fixed moment. It never goes back. */
  elapsedMs(): number;
  /** Calls back after a delay, and returns a way to cancel. A background timer does not keep the process alive. */
  timer(delayMs: number, kind: "foreground" | "background", callback: () => void): () => void;
  /** Calls back once everything that can run in this tick has run. */
  defer(callback: () => void): void;
  /** Calls back sooner: once the promise that is running, and those that follow from it, have run. */
  afterPromises(callback: () => void): void;
  /** Uniform in [0, 1). */
  random(): number;
  /** Tells `held` some time after nothing refers to `user` any more, unless `held` has gone too. Simulations never do. */
  whenForgotten?(user: object, held: Forgettable): void;
  /** Hears of the next rejection that the process leaves unhandled, and returns a way to cancel. Simulations never do. */
  onUnhandled?(listener: (reason: unknown) => void): () => void;
}

export interface Forgettable {
  forgotten(): void;
}

/** Weak, since what is held may lead back to its user, by way of the application's callbacks. */
const finalizers = new FinalizationRegistry<WeakRef<Forgettable>>((held) => held.deref()?.forgotten());

/** Node fires a longer timer at once. */
const maxTimerMs = 2 ** 31 - 1;

export const systemRuntime: Runtime = {
  wallMs: now,
  elapsedMs: () => performance.now(),
  timer(delayMs, kind, callback) {
    const timer = setTimeout(callback, Math.min(delayMs, maxTimerMs));
    if (kind === "background") timer.unref();
    return () => clearTimeout(timer);
  },
  defer: (callback) => void setImmediate(callback),
  afterPromises: (callback) => nextTick(callback),
  random,
  whenForgotten: (user, held) => finalizers.register(user, new WeakRef(held)),
  onUnhandled,
};

export function sleep(runtime: Runtime, delayMs: number): Promise<void> {
  return new Promise((resolve) => runtime.timer(delayMs, "foreground", resolve));
}

export function afterTick(runtime: Runtime): Promise<void> {
  return new Promise((resolve) => runtime.defer(resolve));
}

/** A limit runs in this many parts, so that a process which is frozen or blocked, however long, loses only one of them. */
export const limitParts = 4;

/** A timer for giving up on others. A plain one would fire after a freeze before the replies that are waiting were read. */
export function limitTimer(runtime: Runtime, ...[limitMs, kind, onLate]: Parameters<Runtime["timer"]>): () => void {
  let partsLeft = limitParts;
  const next = (): void => {
    cancel = runtime.timer(limitMs / limitParts, kind, --partsLeft > 0 ? next : onLate);
  };
  let cancel: () => void;
  next();
  return () => cancel();
}

/** Waits until `work` has ended either way, or `limitMs` has passed. */
export function atMost(runtime: Runtime, limitMs: number, work: Promise<unknown>): Promise<void> {
  return new Promise((resolve) => {
    const cancel = limitTimer(runtime, limitMs, "foreground", resolve);
    const done = (): void => {
      cancel();
      resolve();
    };
    work.then(done, done);
  });
}

/** The delay before try number `tries + 1`: doubling from `firstMs` up to `maxMs`, with jitter. */
export function backoffMs(runtime: Runtime, tries: number, firstMs: number, maxMs: number): number {
  return Math.min(maxMs, firstMs * 2 ** (tries - 1)) * (0.5 + runtime.random() / 2);
}

/** A name for a client or a worker that no other will draw. */
export function randomName(runtime: Runtime): string {
  return [0, 1, 2].map(() => Math.floor(runtime.random() * 2 ** 32).toString(36)).join("-");
}
