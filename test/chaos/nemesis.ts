import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { Random } from "../checker/random.js";
import { clientFaults, type Faults } from "./faults.js";
import type { Fleet } from "./fleet.js";
import { now } from "./journal.js";
import type { Tally } from "./workload.js";

export interface Schedule {
  seed: number;
  /** The least time for which faults go on. */
  seconds: number;
  /** How much longer they may go on, until enough has happened. */
  overtimeSeconds: number;
}

const commitsBetweenFaults = 15;

/**
 * Injects faults of clients and faults of the store side by side. It is paced by the clients' progress and not by the
 * clock, so a slow machine makes a run longer, and neither emptier nor red.
 */
export class Nemesis {
  /** How often each planned fault has fired. */
  readonly fired: Record<string, number>;
  private startedMs = 0;
  private hasFailed = false;

  constructor(
    private readonly fleet: Fleet,
    private readonly storeFaults: Faults,
    private readonly schedule: Schedule,
    private readonly folder: string,
    private readonly minimum: Tally,
  ) {
    this.fired = Object.fromEntries(Object.keys({ ...clientFaults, ...storeFaults }).map((name) => [name, 0]));
  }

  /** When this ends, by an error too, no fault is under way. */
  async run(): Promise<void> {
    await this.fleet.awaitEveryone();
    this.startedMs = performance.now();
    const lanes = [clientFaults, this.storeFaults].map((faults, lane) =>
      this.inject(faults, new Random(this.schedule.seed, lane)).catch((error) => {
        this.hasFailed = true;
        throw error;
      }),
    );
    await Promise.allSettled(lanes);
    await Promise.all(lanes);
    const lacks = this.lacks();
    if (lacks.length > 0) throw new Error(`too little happened: ${lacks.join("; ")}`);
  }

  private lacks(): string[] {
    const { minimum } = this;
    const unfired = Object.keys(this.fired).filter((name) => this.fired[name] === 0);
    const scarce = (Object.keys(minimum) as (keyof Tally)[]).filter((what) => this.fleet.count(what) < minimum[what]);
    return [
      ...unfired.map((name) => `"${name}" never fired`),
      ...scarce.map((what) => `${what}: ${this.fleet.count(what)} of ${minimum[what]}`),
    ];
  }

  private isOver(): boolean {
    const overSeconds = (performance.now() - this.startedMs) / 1000 - this.schedule.seconds;
    return this.hasFailed || overSeconds >= (this.lacks().length > 0 ? this.schedule.overtimeSeconds : 0);
  }

  private async inject(faults: Faults, random: Random): Promise<void> {
    const names = Object.keys(faults);
    while (names.length > 0 && !this.isOver()) {
      const fewest = Math.min(...names.map((name) => this.fired[name]));
      const name = random.pick(names.filter((name) => this.fired[name] === fewest));
      this.log(`${name}: begins`);
      const hasFired = await faults[name](random, this.fleet);
      this.log(`${name}: ${hasFired ? "ends" : "missed"}`);
      if (hasFired) this.fired[name]++;
      await Promise.all([this.fleet.awaitCommits(commitsBetweenFaults), sleep(random.integer(100, 600))]);
    }
  }

  private log(event: string): void {
    appendFileSync(join(this.folder, "faults.log"), `${now()} ${event}\n`);
  }
}
