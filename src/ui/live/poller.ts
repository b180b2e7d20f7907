import { messageOf } from "../../base/errors.js";

/** Keeps the latest answer to a question that may be costly, and spends at most a fifth of the time on it. */
export class Poller<T> {
  answer: T | undefined;
  /** Why the last try gave no answer. */
  problem: string | undefined;
  private nextMs = 0;

  constructor(private readonly ask: () => Promise<T>) {}

  async refresh(): Promise<void> {
    const startedMs = performance.now();
    if (startedMs < this.nextMs) return;
    this.nextMs = Infinity;
    try {
      [this.answer, this.problem] = [await this.ask(), undefined];
    } catch (error) {
      [this.answer, this.problem] = [undefined, messageOf(error)];
    }
    this.nextMs = startedMs + 5 * (performance.now() - startedMs);
  }
}
