import { ignore } from "../base/errors.js";
import { collectorKey } from "../encoding/keys.js";
import { decodeHint, encodeJson } from "../encoding/record.js";
import type { Client } from "../io/client.js";
import { currentControl, raiseFormat, updateControl } from "../io/control.js";
import { unannouncedMs } from "../io/lease.js";
import { paceOf } from "../io/pace.js";
import { requireEveryPlace } from "../io/placed.js";
import { backgroundSession, type Session } from "../io/session.js";
import type { Timestamp } from "../protocol/head.js";
import type { Revision } from "../store/contract.js";
import { Burials } from "./burials.js";
import { awaitRenewals } from "./leases.js";
import { advancePass, beginPass, isComplete, type Pass } from "./pass.js";
import { Sampler, type Sampling } from "./sampler.js";
import { type Sample, timestampAged } from "./samples.js";

/** What all clients' collectors share. */
interface State extends Sampling {
  readonly pass?: Pass | undefined;
  /** When `pass` began. */
  readonly begunMs?: number | undefined;
  /** When a client set out on the next step of `pass`. Others leave it alone for a while. */
  readonly claimedMs?: number | undefined;
  readonly last?: (Pick<Pass, "line" | "idle" | "read"> & { readonly wallMs: number }) | undefined;
}

interface Stored {
  readonly state: State;
  readonly revision: Revision | undefined;
}

const samplesPerRetention = 8;
const passesPerRetention = 2;
/** So that a client soon heeds a retention that another has shortened. */
const maxRestMs = 75_000;
/** A store that has seen fewer transactions than a pass reads idle records rests this long for each between passes. */
const restMsPerIdleRecord = 5;
const claimTtls = 3;

export async function setRetention(session: Session, retentionMs: number): Promise<void> {
  if (session.client.control.latest.retentionMs === retentionMs) return;
  await raiseFormat(session);
  await updateControl(session, (control) => (control.retentionMs === retentionMs ? undefined : { retentionMs }));
}

/** Collects old versions in the background, in steps that any client can take and none repeats. */
export class Collector {
  private readonly sampler: Sampler;
  private burials: Burials | undefined;
  private cancelTimer: (() => void) | undefined;
  private running: Promise<void> | undefined;
  /** The pass that our last step left unfinished. */
  private pass: Pass | undefined;

  constructor(private readonly client: Client) {
    this.sampler = new Sampler(client);
  }

  /** Looks at once whether work is due, since a short-lived client gets no second look. */
  start(): void {
    this.burials = new Burials(this.client);
    this.tick();
  }

  /** A client that leaves in the middle of a pass takes one more step, so that short-lived ones keep up. */
  stop(): void {
    this.cancelTimer?.();
    this.burials?.stop();
    if (!this.running && this.pass) this.tick();
  }

  /** One whole pass, now. */
  async collect(session: Session, keepMs: number | undefined): Promise<void> {
    const stored = await this.load(session);
    const ageMs = keepMs ?? (await currentControl(session)).retentionMs;
    const state = await this.sampler.sample(session, stored.state);
    const now = state.samples.at(-1) as Sample;
    const targetTs = timestampAged(state.samples, now, ageMs);
    // Saving would undo the claim of a step under way.
    if (!this.isClaimed(state, now.wallMs)) await this.save(session, stored, state);
    await awaitRenewals(session, targetTs, ageMs);
    await advancePass(session, { ...(await beginPass(session, targetTs)), isThorough: true }, () => true);
  }

  private tick(): void {
    const { client } = this;
    const { runtime } = client;
    const startedMs = runtime.elapsedMs();
    this.pass = undefined;
    this.running = client.background(this.step(backgroundSession(client))).then(() => {
      this.running = undefined;
      if (client.closing) return;
      const sampleMs = Math.min(client.control.latest.retentionMs / samplesPerRetention, maxRestMs);
      // A pass over idle records works for half the time. One over what writers keep adding must keep pace with them.
      const restMs = this.pass
        ? (runtime.elapsedMs() - startedMs) * idleShare(this.pass)
        : Math.max(sampleMs, client.lockTtlMs / 3) * (0.5 + runtime.random());
      this.cancelTimer = runtime.timer(restMs, "background", () => this.tick());
    });
  }

  private async step(session: Session): Promise<void> {
    const [stored, now] = await Promise.all([this.load(session), this.sampler.now(session)]);
    const since = (wallMs: number | undefined): number => Math.abs(now.wallMs - (wallMs ?? -Infinity));
    if (this.isClaimed(stored.state, now.wallMs)) return;

    const { retentionMs, safePoint } = await currentControl(session);
    const state = await this.sampler.sampleIfDue(session, stored.state, now, retentionMs / samplesPerRetention);
    // A collector may have died after it published the safe point.
    const targetTs = Math.max(safePoint, timestampAged(state.samples, now, Math.max(retentionMs, unannouncedMs)));
    const isRested = since(state.last?.wallMs) >= retentionMs / passesPerRetention;
    if (state.pass || (isRested && isPassDue(state, targetTs, since(state.last?.wallMs)))) {
      // Or its claim would keep the clients that can collect from doing so.
      requireEveryPlace(session, this.client.control.latest);
      const claim = await this.save(session, stored, { ...state, claimedMs: now.wallMs });
      if (claim) await this.work(session, claim, targetTs);
    } else if (state !== stored.state) await this.save(session, stored, state);
  }

  private async work(session: Session, claim: Stored, targetTs: Timestamp): Promise<void> {
    const { pass: begun, last, claimedMs = 0, begunMs = claimedMs, ...sampling } = claim.state;
    const pass = begun ?? (await beginPass(session, targetTs));
    // A lease may hold the line where it was.
    const isInVain = last !== undefined && pass.line <= last.line;
    const sampled = isInVain ? sampling : await this.advance(session, pass, claimedMs - begunMs, sampling);

    const isOver = isInVain || isComplete(pass);
    const { line, idle, read } = isInVain ? last : pass;
    const { wallMs } = await this.sampler.now(session);
    const next = isOver ? { last: { wallMs, line, idle, read } } : { last, pass, begunMs };
    if ((await this.save(session, claim, { ...sampled, ...next })) && !isOver) this.pass = pass;
  }

  /** A few pages of a pass that is `ageMs` old, or more while writers keep it busy. Gives the samples as they are then. */
  private async advance(session: Session, pass: Pass, ageMs: number, before: Sampling): Promise<Sampling> {
    const { client } = this;
    const { runtime, tuning, lockTtlMs } = client;
    const periodMs = Math.max(client.control.latest.retentionMs, lockTtlMs / 3);
    const pace = paceOf(client);
    const startedMs = runtime.elapsedMs();
    let sampling = Promise.resolve(before);
    let [pages, sampledMs] = [0, 0];
    const mayGoOn = (records: number): boolean => {
      const workedMs = runtime.elapsedMs() - startedMs;
      const isPressed = isBusy(pass) && !client.closing;
      if (isPressed && ageMs + workedMs > periodMs / passesPerRetention) pace.advance(records);
      else pace.release();
      // Otherwise the next line would lag by the length of this step.
      if (isPressed && workedMs - sampledMs >= periodMs / samplesPerRetention) {
        sampledMs = workedMs;
        sampling = sampling.then((known) => this.sampler.sample(session, known));
        sampling.catch(ignore);
      }
      return ++pages < tuning.collectionPages || (isPressed && workedMs < lockTtlMs);
    };
    await advancePass(session, pass, mayGoOn).finally(() => pace.release());
    return sampling;
  }

  private isClaimed({ claimedMs = -Infinity }: State, nowMs: number): boolean {
    return Math.abs(nowMs - claimedMs) < claimTtls * this.client.lockTtlMs;
  }

  private async load(session: Session): Promise<Stored> {
    const record = await session.call({ kind: "get", ...collectorKey });
    const state = (record && decodeHint<State>(record.value)) ?? { samples: [] };
    // A pass of format 1 has other sweeps and counts. Its samples are still good.
    const isOld = (state.pass ?? state.last) !== undefined && (state.pass ?? state.last)?.read === undefined;
    return { state: isOld ? { samples: state.samples } : state, revision: record?.revision };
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

/** What a pass reads in vain is paid for by the work of writers, or else by time. */
function isPassDue({ last }: State, targetTs: Timestamp, restedMs: number): boolean {
  if (!last || targetTs <= last.line) return !last && targetTs > 0;
  return isBusy(last) || targetTs - last.line >= last.idle / 2 || restedMs >= last.idle * restMsPerIdleRecord;
}

function idleShare({ idle, read }: Pick<Pass, "idle" | "read">): number {
  return idle / Math.max(read, 1);
}

function isBusy(pass: Pick<Pass, "idle" | "read">): boolean {
  return idleShare(pass) < 0.5;
}
