import { keptSamples, sampleMs } from "../live/monitor.js";
import { type Comparison, modes, type Settings } from "../wire.js";
import { Bank } from "./bank.js";

/** The same workload in every mode at once, each in a bank of its own. */
export class Race {
  private readonly startedMs = performance.now();
  private readonly samples: Comparison["samples"] = [];
  private sampledTransfers: number[] = [];
  private readonly timer = setInterval(() => this.sample(), sampleMs);

  private constructor(
    private readonly banks: Bank[],
    private readonly settings: Settings,
  ) {
    for (const bank of banks) bank.tick();
  }

  static async open(settings: Settings): Promise<Race> {
    return new Race(await Promise.all(modes.map((mode) => Bank.open(mode, settings))), settings);
  }

  view(): Comparison {
    const { banks, settings, samples } = this;
    const elapsedMs = performance.now() - this.startedMs;
    const figures = banks.map(({ mode, durations, retries, audit, overdrafts }) => {
      const perSecond = (1000 * durations.count) / elapsedMs;
      return { mode, transfers: durations.count, perSecond, ...durations.latency(), retries, audit, overdrafts };
    });
    return { settings, elapsedMs, modes: figures, samples, problem: banks.find((bank) => bank.problem)?.problem };
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await Promise.all(this.banks.map((bank) => bank.close()));
  }

  private sample(): void {
    const elapsedMs = performance.now() - this.startedMs;
    const seconds = (elapsedMs - (this.samples.at(-1)?.elapsedMs ?? 0)) / 1000;
    const transfers = this.banks.map((bank) => bank.durations.count);
    const perSecond = transfers.map((count, index) => (count - (this.sampledTransfers[index] ?? 0)) / seconds);
    if (this.samples.push({ elapsedMs, perSecond }) > keptSamples) this.samples.shift();
    this.sampledTransfers = transfers;
    for (const bank of this.banks) bank.tick();
  }
}
