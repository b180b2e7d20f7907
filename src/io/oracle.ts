import { type Listener, tell } from "../base/listener.js";
import type { Timestamp } from "../protocol/head.js";
import type { Batcher } from "./batcher.js";
import type { Names } from "./names.js";

/** The callers whom one call to the counter serves. */
interface Round {
  readonly listeners: Listener<Timestamp>[];
  /** The batch that carries it. An increment has none while it waits for the one before. */
  generation: number | undefined;
}

interface IncrementRound extends Round {
  /** It grows until its batch is sent. */
  readonly increment: { readonly kind: "increment"; amount: number };
}

/**
 * Hands out timestamps from the store's counter. A call serves only those who asked before it was sent:
 * a timestamp kept from earlier could lie below a commit that was acknowledged since.
 */
export class Oracle {
  /** The greatest timestamp that this client has received. */
  highest: Timestamp = 0;
  /** The last reading of the counter was no news, so the next may be none either. */
  isQuiet = false;
  private witnessed: Timestamp = 0;
  private counting: Round | undefined;
  private incrementing: IncrementRound | undefined;
  private incrementsInFlight = 0;

  /** It has `names` if the store can read its counter without adding to it. */
  constructor(
    private readonly batcher: Batcher,
    readonly names: Names | undefined,
  ) {}

  /** The counter is known to have come this far. */
  get floor(): Timestamp {
    return Math.max(this.highest, this.witnessed);
  }

  /** Notes a timestamp that was read from a record. */
  witness(ts: Timestamp): void {
    this.witnessed = Math.max(this.witnessed, ts);
  }

  /** One try for a timestamp that nobody else gets. In an ordered store, it is taken in the batch that is open now. */
  next(listener: Listener<Timestamp>): void {
    if (!this.incrementing || this.isGone(this.incrementing))
      this.incrementing = { listeners: [], generation: undefined, increment: { kind: "increment", amount: 0 } };
    this.incrementing.listeners.push(listener);
    this.incrementing.increment.amount++;
    this.incrementIfDue();
  }

  /** As `next`, for a timestamp that others may get too. Every commit at or below it has its locks or writes in place. */
  now(listener: Listener<Timestamp>): void {
    if (!this.names) this.next(listener);
    else if (this.counting && !this.isGone(this.counting)) this.counting.listeners.push(listener);
    else this.count({ listeners: [listener], generation: this.batcher.generation });
  }

  /** Notes a reading of the counter, which cannot be below `floor`. */
  saw(ts: Timestamp, floor: Timestamp): void {
    if (!(ts >= floor)) throw this.batcher.stopAtLoss(`The store's counter went back from ${floor} to ${ts}`);
    this.highest = Math.max(this.highest, ts);
  }

  private isGone({ generation }: Round): boolean {
    return generation !== undefined && generation !== this.batcher.generation;
  }

  private count(round: Round): void {
    const { floor } = this;
    const resolve = (ts: Timestamp): void => {
      this.saw(ts, floor);
      this.isQuiet = ts === floor;
      for (const listener of round.listeners) tell(listener, ts);
    };
    const reject = (error: unknown): void => {
      if (this.counting === round) this.counting = undefined;
      for (const listener of round.listeners) listener.reject(error);
    };
    this.counting = round;
    this.batcher.send({ kind: "count" }, { resolve, reject });
  }

  private incrementIfDue(): void {
    const { batcher, incrementing: round, floor } = this;
    // In a store that is not ordered, an increment is a request of its own on one hot record, so we keep one in flight.
    if (!round || round.generation !== undefined || (this.incrementsInFlight > 0 && !batcher.ordered)) return;
    const names = this.names?.order() ?? 0;
    const end = (lastName: Timestamp | undefined): void => {
      this.names?.delivered(names, lastName);
      this.incrementsInFlight--;
      if (this.incrementing === round) this.incrementing = undefined;
      this.incrementIfDue();
    };
    const resolve = (last: Timestamp): void => {
      let ts = last - round.listeners.length;
      this.saw(ts - names, floor);
      this.saw(last, floor);
      end(ts);
      for (const listener of round.listeners) tell(listener, ++ts);
    };
    const reject = (error: unknown): void => {
      end(undefined);
      for (const listener of round.listeners) listener.reject(error);
    };
    round.increment.amount += names;
    round.generation = batcher.generation;
    this.incrementsInFlight++;
    batcher.send(round.increment, { resolve, reject });
  }
}
