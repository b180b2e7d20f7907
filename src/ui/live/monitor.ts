import { subscribe, unsubscribe } from "node:diagnostics_channel";
import type { Database } from "../../api/database.js";
import { type Counters, type TelemetryEvent, telemetryChannel } from "../../io/telemetry.js";
import type { ObserverStatus } from "../../observers/progress.js";
import type { Live, Sample, StageFigures } from "../wire.js";
import { Durations } from "./durations.js";
import { Poller } from "./poller.js";

export const sampleMs = 500;
export const keptSamples = 120;

class StageMeter {
  readonly durations = new Durations();
  readonly figures: StageFigures = { perSecond: 0, count: 0, failed: 0, medianMs: null, p99Ms: null };

  /** A stage that was idle keeps its last times. */
  sample(seconds: number): void {
    const { durations, figures } = this;
    figures.perSecond = durations.count / seconds;
    figures.count += durations.count;
    if (durations.count > 0) Object.assign(figures, durations.latency());
    durations.reset();
  }
}

/** Turns the events that `accepts` picks into the figures of the pipeline and the curves. */
export class Monitor {
  private readonly stages = new Map<string, StageMeter>();
  private readonly runs = new Map<string, StageMeter>();
  private readonly samples: Sample[] = [];
  private readonly statuses: Poller<ObserverStatus[]>;
  private counts: Partial<Counters> = {};
  private sampledMs = performance.now();
  private readonly timer = setInterval(() => this.sample(), sampleMs).unref();

  /** `db` is asked for the observers' backlog. */
  constructor(
    db: Database,
    private readonly accepts: (event: TelemetryEvent) => boolean,
  ) {
    this.statuses = new Poller(() => db.observers());
    void this.statuses.refresh();
    subscribe(telemetryChannel, this.listener);
  }

  view(): Live {
    return {
      samples: this.samples,
      stages: Object.fromEntries([...this.stages].map(([stage, { figures }]) => [stage, figures])),
      observers: (this.statuses.answer ?? []).map(({ name, table, backlog, failed }) => {
        return { name, table, backlog, setAside: failed, runs: this.runs.get(name)?.figures };
      }),
      problem: this.statuses.problem,
    };
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    unsubscribe(telemetryChannel, this.listener);
  }

  private readonly listener = (message: unknown): void => {
    const event = message as TelemetryEvent;
    if (!this.accepts(event)) return;
    if (event.kind === "count") {
      this.counts[event.counter] = (this.counts[event.counter] ?? 0) + 1;
      return;
    }
    const [meters, name] = event.observer === undefined ? [this.stages, event.stage] : [this.runs, event.observer];
    const meter = meters.get(name) ?? new StageMeter();
    meters.set(name, meter);
    if (event.outcome === "ok") meter.durations.record(event.durationMs);
    else meter.figures.failed++;
  };

  private sample(): void {
    const nowMs = performance.now();
    const seconds = (nowMs - this.sampledMs) / 1000;
    const { commits = 0, observerRuns = 0, conflicts = 0, rolledForward = 0, rolledBack = 0 } = this.counts;
    const transactions = this.stages.get("transaction")?.durations;
    this.samples.push({
      wallMs: performance.timeOrigin + nowMs,
      ...(transactions?.latency() ?? { medianMs: null, p99Ms: null }),
      transactionsPerSecond: (transactions?.count ?? 0) / seconds,
      commitsPerSecond: commits / seconds,
      observerRunsPerSecond: observerRuns / seconds,
      conflictsPerSecond: conflicts / seconds,
      rolledForward,
      rolledBack,
      backlog: this.statuses.answer?.reduce((sum, { backlog }) => sum + backlog, 0) ?? null,
    });
    if (this.samples.length > keptSamples) this.samples.shift();
    for (const meter of [...this.stages.values(), ...this.runs.values()]) meter.sample(seconds);
    this.counts = {};
    this.sampledMs = nowMs;
    void this.statuses.refresh();
  }
}
