import type { Forgettable, Runtime } from "../../src/base/runtime.js";
import { Random } from "../checker/random.js";

class Event {
  order = 0;
  /** In the heap, or -1. */
  index = -1;

  constructor(
    public atMs: number,
    readonly callback: () => void,
    readonly owner: Owner | undefined,
    readonly settlesPromises: boolean,
  ) {}
}

/** Its events wait while it is paused, and for ever once it is dead. */
interface Owner {
  readonly resumeAtMs: number;
  /** Called once, at the end of its next event. */
  onEvent: (() => void) | undefined;
}

/** Time that jumps from one event to the next. Between two events, every promise that can settle does. */
export class VirtualTime {
  nowMs = 0;
  private readonly heap: Event[] = [];
  private scheduled = 0;
  /** Events that were asked for since the last one began. */
  private asked = 0;
  private isQuiet = false;

  /** Events of one moment run in the order they were scheduled. Returns a way to cancel. */
  after(delayMs: number, callback: () => void, owner?: Owner): () => void {
    if (++this.asked > maxAskedAtOnce) throw new Stuck("setting timers without ever waiting for one");
    const event = new Event(this.nowMs + Math.max(0, delayMs), callback, owner, true);
    this.insert(event);
    return () => this.remove(event);
  }

  /** As `after`, for a callback that settles no promise, so that the next event can follow at once. */
  quietlyAfter(delayMs: number, callback: () => void): void {
    this.insert(new Event(this.nowMs + Math.max(0, delayMs), callback, undefined, false));
  }

  /** Says the same of the event that is running. */
  markQuiet(isQuiet: boolean): void {
    this.isQuiet = isQuiet;
  }

  sleep(delayMs: number): Promise<void> {
    return new Promise((resolve) => this.after(delayMs, resolve));
  }

  /** Lets `delayMs` pass. */
  advance(delayMs: number): Promise<void> {
    return this.run(this.sleep(delayMs), delayMs);
  }

  /** Lets time pass until `work` settles, and gives its result. Rejects if that takes over `limitMs`. One at a time. */
  run<T>(work: Promise<T>, limitMs = 3_600_000): Promise<T> {
    const deadlineMs = this.nowMs + limitMs;
    let settled = false;
    let eventsThisMoment = 0;
    const stop = () => {
      settled = true;
    };
    work.then(stop, stop);
    return new Promise((resolve, reject) => {
      // A tick that a microtask asks for runs when no microtask is left, and is far cheaper than setImmediate.
      const nextTick = () => process.nextTick(step);
      const step = () => {
        if (settled) return resolve(work);
        try {
          do {
            const event = this.takeUpTo(deadlineMs);
            if (!event) throw new Stuck(`still not done after ${limitMs} virtual ms`);
            eventsThisMoment = event.atMs > this.nowMs ? 0 : eventsThisMoment + 1;
            if (eventsThisMoment > 1e6) throw new Stuck("spinning while no time passes");
            if (this.asked > maxAskedAtOnce) throw new Stuck("setting timers without ever waiting for one");
            this.asked = 0;
            this.nowMs = event.atMs;
            this.isQuiet = !event.settlesPromises;
            const onEvent = event.owner?.onEvent;
            if (event.owner) event.owner.onEvent = undefined;
            event.callback();
            onEvent?.();
          } while (this.isQuiet);
        } catch (error) {
          return reject(error);
        }
        resolved.then(nextTick);
      };
      resolved.then(nextTick);
    });
  }

  private takeUpTo(deadlineMs: number): Event | undefined {
    for (let first = this.heap[0]; first && first.atMs <= deadlineMs; first = this.heap[0]) {
      this.remove(first);
      if (!first.owner || first.owner.resumeAtMs <= first.atMs) return first;
      first.atMs = first.owner.resumeAtMs;
      this.insert(first);
    }
    return undefined;
  }

  private insert(event: Event): void {
    event.order = this.scheduled++;
    this.place(event, this.heap.length);
  }

  private remove(event: Event): void {
    const { index } = event;
    if (index < 0) return;
    event.index = -1;
    const last = this.heap.pop() as Event;
    if (last !== event) this.place(last, index);
  }

  /** Fills the gap at `gap` so that the heap holds `event` and is in order. */
  private place(event: Event, gap: number): void {
    const { heap } = this;
    let at = gap;
    while (at > 0 && isBefore(event, heap[(at - 1) >> 1])) at = this.move((at - 1) >> 1, at);
    for (let child = 2 * at + 1; child < heap.length; child = 2 * at + 1) {
      if (child + 1 < heap.length && isBefore(heap[child + 1], heap[child])) child++;
      if (isBefore(event, heap[child])) break;
      at = this.move(child, at);
    }
    heap[at] = event;
    event.index = at;
  }

  private move(from: number, to: number): number {
    const event = this.heap[from];
    this.heap[to] = event;
    event.index = to;
    return from;
  }
}

const resolved = Promise.resolve();

const maxAskedAtOnce = 100_000;

function isBefore(a: Event, b: Event): boolean {
  return a.atMs < b.atMs || (a.atMs === b.atMs && a.order < b.order);
}

/** What a right wall clock shows when a run begins. */
export const epochMs = 1.7e12;

const shortPauseMs = 25;

export class Stuck extends Error {}

/** One client's process: the `runtime` to pass to `open`. It can be paused or killed, and its wall clock set wrong. */
export class VirtualProcess implements Runtime {
  /** How far its wall clock is ahead. */
  skewMs = 0;
  /** Its short pauses take this many times as long, as on a busy machine. */
  lag = 1;
  resumeAtMs = 0;
  onEvent: (() => void) | undefined;
  /** The library's timers that are set. In Node, one in the foreground keeps the process alive. */
  readonly timers = { foreground: 0, background: 0 };
  /** How often a timer has fired after Node would have let the process end. */
  wakesAfterEnd = 0;
  /** What the library would end if nothing referred to its user any more. */
  readonly forgettables = new WeakMap<object, Forgettable>();
  private readonly chance: Random;

  /** Processes need different seeds, or they draw the same names. */
  constructor(
    private readonly time: VirtualTime,
    seed: number,
  ) {
    this.chance = new Random(seed);
  }

  wallMs = (): number => Math.floor(epochMs + this.time.nowMs + this.skewMs);
  elapsedMs = (): number => this.time.nowMs;
  random = (): number => this.chance.next();
  defer = (callback: () => void): void => void this.after(0, callback);
  afterPromises = this.defer;
  /** As in Node, a timer takes at least a millisecond. */
  timer = (delayMs: number, kind: "foreground" | "background", callback: () => void): (() => void) => {
    const { timers } = this;
    let isSet = true;
    const end = () => {
      if (isSet) timers[kind]--;
      isSet = false;
      cancel();
    };
    const lag = kind === "foreground" && delayMs <= shortPauseMs ? this.lag : 1;
    const cancel = this.after(Math.max(1, delayMs) * lag, () => {
      if (timers.foreground === 0) this.wakesAfterEnd++;
      end();
      callback();
    });
    timers[kind]++;
    return end;
  };

  whenForgotten = (user: object, held: Forgettable): void => void this.forgettables.set(user, held);

  sleep = (delayMs: number): Promise<void> => new Promise((resolve) => this.after(delayMs, resolve));

  /** Runs the callback in this process: later if it is paused, and never if it is dead. */
  after(delayMs: number, callback: () => void): () => void {
    return this.time.after(delayMs, callback, this);
  }

  /** Calls back among the promises that its next event settles, after so many turns of them. */
  interrupt(turns: number, callback: () => void): void {
    this.onEvent = async () => {
      this.time.markQuiet(false);
      for (let turn = 0; turn < turns; turn++) await undefined;
      callback();
    };
  }

  pause(durationMs: number): void {
    this.resumeAtMs = Math.max(this.resumeAtMs, this.time.nowMs + durationMs);
  }

  kill(): void {
    this.pause(Infinity);
  }
}
