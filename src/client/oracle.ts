import { ignore } from "../base/errors.js";
import { corrupt } from "../encoding/bytes.js";
import type { Timestamp } from "../protocol/head.js";
import type { Batcher } from "../store/batcher.js";

/** One increment and the callers that it serves. */
interface Round {
  readonly increment: { kind: "increment"; amount: number };
  /** The batch that carries it, once it has joined one. */
  generation: number | undefined;
  first: Promise<Timestamp>;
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
  next(): Promise<Timestamp> {
    const { batcher } = this;
    let { round } = this;
    if (!round || (round.generation ?? batcher.generation) !== batcher.generation) round = this.startRound(round);
    const index = round.increment.amount++;
    return round.first.then((first) => first + index);
  }

  private startRound(previous: Round | undefined): Round {
    const round = { increment: { kind: "increment", amount: 0 } } as Round;
    // Elsewhere an increment is a request of its own on one hot record, so we keep one in flight.
    const waits = previous && this.inFlight > 0 && !this.batcher.ordered;
    round.first = waits ? previous.first.catch(ignore).then(() => this.send(round)) : this.send(round);
    this.round = round;
    return round;
  }

  private async send(round: Round): Promise<Timestamp> {
    const floor = this.highest;
    round.generation = this.batcher.generation;
    this.inFlight++;
    try {
      const last = await this.batcher.send(round.increment);
      const first = last - round.increment.amount + 1;
      if (!(first > floor)) throw this.stop(`The store's counter went back from ${floor} to ${first - 1}`);
      this.highest = Math.max(this.highest, last);
      return first;
    } finally {
      this.inFlight--;
    }
  }

  /** Timestamps would repeat, so this client does nothing more. */
  stop(fault: string): Error {
    const error = corrupt(`${fault}: the store has lost writes, as in a failover or a partial restore`);
    this.batcher.stop(error);
    return error;
  }
}
