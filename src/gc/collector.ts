import { collectorKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Client } from "../io/client.js";
import { unannouncedMs } from "../io/lease.js";
import { requireEveryPlace } from "../io/placed.js";
import { backgroundSession, type Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import { advancePass, awaitRenewals, beginPass, isComplete, type Pass } from "./pass.js";
import { addSample, type Sample, timestampAt } from "./samples.js";

/** What all clients' collectors share. */
interface State {
  readonly samples: readonly Sample[];
  readonly pass?: Pass | undefined;
  /** When a client set out on the next step of `pass`. Others leave it alone for a while. */
  readonly claimedMs?: number | undefined;
  readonly last?: { readonly wallMs: number; readonly line: Timestamp; readonly heads: number } | undefined;
}

interface Stored {
  readonly state: State;
  readonly revision: Revision | undefined;
}

const samplesPerRetention = 8;
const passesPerRetention = 2;
/** A store that has seen fewer transactions than it has idle cells rests this long for each between passes. */
const restMsPerHead = 10;
const claimTtls = 3;

/** Collects old versions in the background, in steps that any client can take and none repeats. */
export class Collector {
  private cancelTimer: (() => void) | undefined;
  private running: Promise<void> | undefined;
  private inPass = false;

  constructor(
    private readonly client: Client,
    private readonly retentionMs: number,
  ) {}

  /** Looks at once whether work is due, since a short-lived client gets no second look. */
  start(): void {
    if (this.retentionMs !== Infinity) this.tick();
  }

  /** A client that leaves in the middle of a pass takes one more step, so that short-lived ones keep up. */
  stop(): void {
    this.cancelTimer?.();
    if (!this.running && this.inPass) this.tick();
  }

  /** One whole pass, now. */
  async collect(session: Session, keepMs: number = this.retentionMs): Promise<void> {
    const stored = await this.load(session);
    const samples = await this.sampled(session, stored.state);
    const targetTs = timestampAt(samples, (samples.at(-1) as Sample).wallMs - keepMs);
    // Saving would undo the claim of a step under way.
    if (stored.state.claimedMs === undefined) await this.save(session, stored, { ...stored.state, samples });
    await awaitRenewals(session, targetTs, keepMs);
    for (let pass = await beginPass(session, targetTs); !isComplete(pass); ) pass = await advancePass(session, pass);
  }

  private tick(): void {
    const { client } = this;
    const startedMs = client.runtime.elapsedMs();
    this.inPass = false;
    this.running = client.background(this.step(backgroundSession(client))).then(() => {
      this.running = undefined;
      if (client.closing) return;
      // Within a pass, work for at most half the time.
      const busyMs = client.runtime.elapsedMs() - startedMs;
      const restMs =
        Math.max(this.retentionMs / samplesPerRetention, client.lockTtlMs / 3) * (0.5 + client.runtime.random());
      this.cancelTimer = client.runtime.timer(this.inPass ? busyMs : restMs, "background", () => this.tick());
    });
  }

  private async step(session: Session): Promise<void> {
    const { runtime, tuning, lockTtlMs } = this.client;
    const stored = await this.load(session);
    const { state } = stored;
    const since = (wallMs: number | undefined): number => Math.abs(runtime.wallMs() - (wallMs ?? -Infinity));
    if (since(state.claimedMs) < claimTtls * lockTtlMs) return;

    const isSampleDue = since(state.samples.at(-1)?.wallMs) >= this.retentionMs / samplesPerRetention;
    const samples = isSampleDue ? await this.sampled(session, state) : state.samples;
    const targetTs = timestampAt(samples, runtime.wallMs() - Math.max(this.retentionMs, unannouncedMs));
    if (!state.pass && !this.isPassDue(state, targetTs, since(state.last?.wallMs))) {
      if (isSampleDue) await this.save(session, stored, { ...state, samples });
      return;
    }
    // Or its claim would keep the clients that can collect from doing so.
    requireEveryPlace(session, this.client.control.latest);
    const claim = await this.save(session, stored, { ...state, samples, claimedMs: runtime.wallMs() });
    if (!claim) return;

    let pass = state.pass ?? (await beginPass(session, targetTs));
    for (let pages = 0; pages < tuning.collectionPages && !isComplete(pass); pages++)
      pass = await advancePass(session, pass);
    const last = { wallMs: runtime.wallMs(), line: pass.line, heads: pass.heads };
    const next = isComplete(pass) ? { samples, last } : { samples, last: state.last, pass };
    this.inPass = (await this.save(session, claim, next)) !== undefined && !isComplete(pass);
  }

  private isPassDue({ last }: State, targetTs: Timestamp, restedMs: number): boolean {
    if (!last) return targetTs > 0;
    if (targetTs <= last.line || restedMs < this.retentionMs / passesPerRetention) return false;
    return targetTs - last.line >= last.heads || restedMs >= last.heads * restMsPerHead;
  }

  private async sampled(session: Session, { samples }: State): Promise<Sample[]> {
    const ts = await session.timestamp();
    return addSample(samples, { ts, wallMs: this.client.runtime.wallMs() }, this.client.control.latest.safePoint);
  }

  private async load(session: Session): Promise<Stored> {
    const record = await session.call({ kind: "get", ...collectorKey });
    const state = (record && decodeHint<State>(record.value)) ?? { samples: [] };
    return { state, revision: record?.revision };
  }

  /** Gives `undefined` if another collector came first. */
  private async save(session: Session, from: Stored, state: State): Promise<Stored | undefined> {
    const revision = await session.call({
      kind: "swap",
      ...collectorKey,
      expected: from.revision,
      value: encodeJson(state),
    });
    return revision === undefined ? undefined : { state, revision };
  }
}
