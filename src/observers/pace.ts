import { setRecent } from "../base/recent.js";
import type { Runtime } from "../base/runtime.js";

/** When this many cells fail with no success between, the fault is probably not theirs. */
const outageCells = 3;
const rememberedCells = 1024;
const firstPauseMs = 50;
/** A cell that has not been tried may be a healthy one among poisonous ones, so it never waits long. */
const maxPauseMs = { untried: 300, tried: 2000 };
/** A probe that takes longer no longer holds up the next. */
const slowProbeMs = 5000;
/** After a pause, each success allows one more run at once, and so does this much time. */
const rampMs = 250;

/** How fast one worker may call one observer's handler, going by how the last calls went. */
export class Pace {
  /** When a run last failed while it was backing off. */
  outageWallMs = -Infinity;
  /** When each cell was last tried, since the last success. The oldest come first. */
  private readonly tried = new Map<string, number>();
  private probes = 0;
  private probeFromMs = 0;
  private pausedUntilMs = -Infinity;
  private rampFromMs = -Infinity;

  constructor(
    private readonly runtime: Runtime,
    private readonly concurrency: number,
  ) {}

  get isBackingOff(): boolean {
    return this.tried.size >= outageCells;
  }

  /** How many runs may be under way now. */
  get limit(): number {
    const nowMs = this.runtime.elapsedMs();
    if (nowMs < this.pausedUntilMs) return 0;
    return this.isBackingOff
      ? this.concurrency
      : Math.min(this.concurrency, 1 + Math.floor((nowMs - this.rampFromMs) / rampMs));
  }

  /** When the limit will have risen by itself. */
  get risesInMs(): number {
    const { limit } = this;
    if (limit === 0) return this.pausedUntilMs - this.runtime.elapsedMs();
    return limit < this.concurrency ? rampMs : Infinity;
  }

  succeeded(): void {
    this.forget();
    this.rampFromMs -= rampMs;
  }

  /** Gives whether it starts to back off now. */
  failed(cellId: string): boolean {
    const wasBackingOff = this.isBackingOff;
    this.remember(cellId);
    if (!this.isBackingOff) return false;
    this.outageWallMs = this.runtime.wallMs();
    if (!wasBackingOff) this.probeEnded();
    return !wasBackingOff;
  }

  /** The failures so far say nothing of the next run. */
  forget(): void {
    if (this.isBackingOff) this.rampFromMs = Math.max(this.runtime.elapsedMs(), this.pausedUntilMs);
    this.tried.clear();
    this.probes = 0;
  }

  pause(delayMs: number): void {
    this.pausedUntilMs = Math.max(this.pausedUntilMs, this.runtime.elapsedMs() + delayMs);
    this.rampFromMs = this.pausedUntilMs;
  }

  triedAtWallMs(cellId: string): number | undefined {
    return this.tried.get(cellId);
  }

  probeInMs(cell: keyof typeof maxPauseMs): number {
    const pauseMs = Math.min(maxPauseMs[cell], firstPauseMs * 2 ** this.probes);
    return this.probeFromMs + pauseMs - this.runtime.elapsedMs();
  }

  probeStarted(cellId: string): void {
    this.remember(cellId);
    this.probes++;
    this.probeFromMs = this.runtime.elapsedMs() + slowProbeMs;
  }

  probeEnded(): void {
    this.probeFromMs = this.runtime.elapsedMs();
  }

  private remember(cellId: string): void {
    setRecent(this.tried, cellId, this.runtime.wallMs(), rememberedCells);
  }
}
