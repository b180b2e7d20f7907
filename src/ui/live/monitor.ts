import { subscribe, unsubscribe } from "node:diagnostics_channel";
import { sessionOf } from "../../admin/session.js";
import type { Database } from "../../api/database.js";
import { workersRow } from "../../encoding/keys.js";
import { readControl } from "../../io/control.js";
import { type Counters, type TelemetryEvent, telemetryChannel } from "../../io/telemetry.js";
import type { Latency, Live, ObserverView, Rates, Sample, StageFigures } from "../wire.js";
import { Durations } from "./durations.js";
import { Poller } from "./poller.js";
import { readPresent } from "./presence.js";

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
  private readonly statuses: Poller<Omit<ObserverView, "runs">[]>;
  private readonly totals = { commits: 0, conflicts: 0 };
  private counts: Partial<Counters> = {};
  private sampledMs = performance.now();
  private readonly timer = setInterval(() => this.sample(), sampleMs).unref();

  /** `db` is asked for its observers, only while a page looks. The rates of `others` are added to the curves. */
  constructor(
    db: Database,
    private readonly accepts: (event: TelemetryEvent) => boolean,
    private readonly others: () => Rates[] = () => [],
  ) {
    this.statuses = new Poller(() => readObservers(db));
    subscribe(telemetryChannel, this.listener);
  }

  view(): Live {
    void this.statuses.refresh();
    return {
      ...this.totals,
      samples: this.samples,
      stages: Object.fromEntries([...this.stages].map(([stage, { figures }]) => [stage, figures])),
      observers: (this.statuses.answer ?? []).map((each) => ({ ...each, runs: this.runs.get(each.name)?.figures })),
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
    const latencyOf = (stage: string): Latency =>
      this.stages.get(stage)?.durations.latency() ?? { medianMs: null, p99Ms: null };
    const rate = (own: number, field: keyof Rates): number =>
      this.others().reduce((sum, other) => sum + other[field], own / seconds);
    this.totals.commits += commits;
    this.totals.conflicts += conflicts;
    this.samples.push({
      wallMs: performance.timeOrigin + nowMs,
      ...latencyOf("transaction"),
      commitPointMs: latencyOf("commit-point").medianMs,
      commitsPerSecond: rate(commits, "commitsPerSecond"),
      observerRunsPerSecond: rate(observerRuns, "observerRunsPerSecond"),
      conflictsPerSecond: rate(conflicts, "conflictsPerSecond"),
      rolledForward,
      rolledBack,
      backlog: this.statuses.fresh?.reduce((sum, { backlog }) => sum + backlog, 0) ?? null,
    });
    if (this.samples.length > keptSamples) this.samples.shift();
    for (const meter of [...this.stages.values(), ...this.runs.values()]) meter.sample(seconds);
    this.counts = {};
    this.sampledMs = nowMs;
  }
}

async function readObservers(db: Database): Promise<Omit<ObserverView, "runs">[]> {
  const [statuses, workers, control] = await Promise.all([
    db.observers(),
    readPresent<string[]>(db, workersRow),
    readControl(sessionOf(db)),
  ]);
  return statuses.map(({ name, table, backlog, failed }) => {
    const id = control.observers.find((each) => each.name === name)?.id ?? "";
    const running = [...workers.values()].filter(({ body }) => body.includes(id));
    return { name, table, backlog, setAside: failed, workers: running.length };
  });
}
