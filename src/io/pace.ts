import { atMost } from "../base/runtime.js";
import { type Client, perClient } from "./client.js";

/** A pass reads a written cell's records about half as often as this, so it catches up. */
const recordsPerCell = 8;
const maxWaitMs = 1000;

/** While this client's collector is behind, its writers go no faster than the collector does. */
class Pace {
  /** In order, each with the count of records at which it may go on. */
  private waiting: { readonly until: number; readonly resume: () => void }[] | undefined;
  private owed = 0;
  private read = 0;
  private advancedMs = 0;

  constructor(private readonly client: Client) {}

  /** For a writer that has committed. */
  after(cells: number): Promise<void> | undefined {
    const { waiting } = this;
    // A collector that is stuck, as on a store that is down, gains nothing from our wait.
    if (!waiting || this.client.runtime.elapsedMs() - this.advancedMs >= maxWaitMs) return undefined;
    this.owed += recordsPerCell * cells;
    if (this.owed <= this.read) return undefined;
    return atMost(
      this.client.runtime,
      maxWaitMs,
      new Promise<void>((resume) => waiting.push({ until: this.owed, resume })),
    );
  }

  /** The collector is behind, and has read this many more records. */
  advance(records: number): void {
    this.waiting ??= [];
    this.read += records;
    this.advancedMs = this.client.runtime.elapsedMs();
    while (this.waiting[0] && this.waiting[0].until <= this.read) this.waiting.shift()?.resume();
  }

  release(): void {
    for (const { resume } of this.waiting ?? []) resume();
    this.waiting = undefined;
    this.owed = this.read;
  }
}

export const paceOf = perClient((client) => new Pace(client));
