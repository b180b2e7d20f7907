import type { Client } from "../io/client.js";
import { storeTimeMs } from "../io/clock.js";
import type { Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import { addSample, type Reading, type Sample } from "./samples.js";

export interface Sampling {
  readonly samples: readonly Sample[];
  /** The last look at a counter that nothing but such looks has moved since the newest sample. */
  readonly quiet?: Sample | undefined;
}

/** Dates the counter, by the store's clock or else by this client's. */
export class Sampler {
  /** The client's own clock is read once, so that setting it does not lengthen an interval. */
  private readonly epochMs: number;

  constructor(private readonly client: Client) {
    this.epochMs = client.runtime.wallMs() - client.runtime.elapsedMs();
  }

  /** It may lag. */
  async now(session: Session): Promise<Reading> {
    const { hasClock, name, runtime } = this.client;
    return hasClock ? { wallMs: await storeTimeMs(session) } : { wallMs: this.epochMs + runtime.elapsedMs(), by: name };
  }

  async sample<State extends Sampling>(session: Session, state: State): Promise<State> {
    const ts = await session.timestamp();
    return { ...(await this.withSample(session, state, ts)), quiet: undefined };
  }

  /** A store in which nothing happens gets no new timestamp to collect up to, and so no further pass. */
  async sampleIfDue<State extends Sampling>(
    session: Session,
    state: State,
    now: Reading,
    everyMs: number,
  ): Promise<State> {
    const newest = state.samples.at(-1);
    if (!newest) return this.sample(session, state);
    const seen = state.quiet ?? newest;
    if (Math.abs(now.wallMs - seen.wallMs) < everyMs) return state;
    const lookAdds = this.client.oracle.names ? 0 : 1;
    const ts = await session.now();
    if (ts !== seen.ts + lookAdds) return this.sample(session, state);
    const looked = lookAdds > 0 ? { ...state, quiet: { ...now, ts } } : state;
    const canAge = state.samples.some((sample) => sample.ts === newest.ts && sample.by === now.by);
    return canAge ? looked : this.withSample(session, looked, newest.ts);
  }

  /** The clock is read anew, since a reading from before `ts` was given out would make history seem older than it is. */
  private async withSample<State extends Sampling>(session: Session, state: State, ts: Timestamp): Promise<State> {
    const now = this.client.hasClock ? { wallMs: await session.call({ kind: "time" }) } : await this.now(session);
    return { ...state, samples: addSample(state.samples, { ...now, ts }, this.client.control.latest.safePoint) };
  }
}
