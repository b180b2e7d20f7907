import { keptSamples, sampleMs } from "../live/monitor.js";
import { type Comparison, modes, type Settings } from "../wire.js";
import { Bank } from "./bank.js";

/** The same workload in every mode at once, each in a bank of its own. */
export class Race {
  private readonly startedMs = performance.now();
  private sampledMs = this.startedMs;
  private readonly lanes: { bank: Bank; transfers: number; rates: number[] }[];
  private readonly timer = setInterval(() => this.sample(), sampleMs);

  private constructor(
    banks: Bank[],
    private readonly settings: Settings,
  ) {
    this.lanes = banks.map((bank) => ({ bank, transfers: 0, rates: [] }));
    for (const bank of banks) bank.tick();
  }

  static async open(settings: Settings): Promise<Race> {
    return new Race(await Promise.all(modes.map((mode) => Bank.open(mode, settings))), settings);
  }

  view(): Comparison {
    const elapsedMs = performance.now() - this.startedMs;
    return {
      settings: this.settings,
      elapsedMs,
      modes: this.lanes.map(({ bank: { mode, durations, retries, audit, overdrafts }, rates }) => ({
        mode,
        transfers: durations.count,
        perSecond: (1000 * durations.count) / elapsedMs,
        recentPerSecond: rates,
        ...durations.latency(),
        retries,
        audit,
        overdrafts,
      })),
      problem: this.lanes.find(({ bank }) => bank.problem)?.bank.problem,
    };
  }

  async close(): Promise<void> {
    clearInterval(this.timer);
    await Promise.all(this.lanes.map(({ bank }) => bank.close()));
  }

  private sample(): void {
    const nowMs = performance.now();
    for (const lane of this.lanes) {
      const { count } = lane.bank.durations;
      lane.rates = [...lane.rates, (1000 * (count - lane.transfers)) / (nowMs - this.sampledMs)].slice(-keptSamples);
      lane.transfers = count;
      lane.bank.tick();
    }
    this.sampledMs = nowMs;
  }
}
