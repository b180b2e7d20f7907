import { type Listener, tell } from "../base/listener.js";
import { corrupt } from "../encoding/record.js";
import type { Timestamp } from "../protocol/head.js";
import type { Batcher } from "./batcher.js";

/** One increment and the callers that it serves. */
class Round implements Listener<number> {
  readonly increment = { kind: "increment" as const, amount: 0 };
  readonly listeners: Listener<Timestamp>[] = [];
  /** The batch that carries it, once it has joined one. */
  generation: number | undefined;
  /** The greatest timestamp that was known when it was sent. */
  floor: Timestamp = 0;

  constructor(private readonly oracle: Oracle) {}

  resolve(last: number): void {
    let ts = last - this.listeners.length;
    if (!(ts >= this.floor)) throw this.oracle.stop(`The store's counter went back from ${this.floor} to ${ts}`);
    this.oracle.landed(this, last);
    for (const listener of this.listeners) tell(listener, ++ts);
  }

  reject(error: unknown): void {
    this.oracle.landed(this, 0);
    for (const listener of this.listeners) listener.reject(error);
  }
}

/**
 * Hands out timestamps from the store's counter. An increment serves only callers who asked before it was sent:
 * a timestamp kept from earlier could lie below a commit that was acknowledged since.
 */
export class Oracle {
  /** The greatest timestamp that this client has received. */
  highest: Timestamp = 0;
  private round: Round | undefined;
  private inFlight = 0;

  constructor(private readonly batcher: Batcher) {}

  /** One try. In an ordered store, the timestamp is taken in the batch that is open now. */
  next(listener: Listener<Timestamp>): void {
    const { batcher } = this;
    let { round } = this;
    if (!round || (round.generation ?? batcher.generation) !== batcher.generation) round = new Round(this);
    round.increment.amount = round.listeners.push(listener);
    this.round = round;
    this.sendIfDue();
  }

  /** An increment has been answered with `last`, or has failed. */
  landed(round: Round, last: Timestamp): void {
    this.highest = Math.max(this.highest, last);
    this.inFlight--;
    if (this.round === round) this.round = undefined;
    this.sendIfDue();
  }

  private sendIfDue(): void {
    const { batcher, round } = this;
    // In a store that is not ordered, an increment is a request of its own on one hot record, so we keep one in flight.
    if (!round || round.generation !== undefined || (this.inFlight > 0 && !batcher.ordered)) return;
    round.floor = this.highest;
    round.generation = batcher.generation;
    this.inFlight++;
    batcher.send(round.increment, round);
  }

  /** Timestamps would repeat, so this client does nothing more. */
  stop(fault: string): Error {
    const error = corrupt(`${fault}: the store has lost writes, as in a failover or a partial restore`);
    this.batcher.stop(error);
    return error;
  }
}
