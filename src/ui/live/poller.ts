import { messageOf } from "../../base/errors.js";

const freshMs = 8000;

/** Keeps the latest answer to a question that may be costly, and rests after each for four times as long as it took. */
export class Poller<T> {
  answer: T | undefined;
  /** Why the last try gave no answer. */
  problem: string | undefined;
  private askedMs: number | undefined;
  private answeredMs = -Infinity;
  private nextMs = 0;

  /** The rest is bounded, since an answer that an outage held up was slow without being costly. */
  constructor(
    private readonly ask: () => Promise<T>,
    private readonly maxRestMs = freshMs / 2,
  ) {}

  /** How long the question that is out has had no answer. */
  get waitedMs(): number {
    return this.askedMs === undefined ? 0 : performance.now() - this.askedMs;
  }

  /** The answer, unless it is too old to stand for the present. */
  get fresh(): T | undefined {
    return performance.now() - this.answeredMs < freshMs ? this.answer : undefined;
  }

  async refresh(): Promise<void> {
    if (this.askedMs !== undefined || performance.now() < this.nextMs) return;
    this.askedMs = performance.now();
    try {
      [this.answer, this.problem] = [await this.ask(), undefined];
      this.answeredMs = performance.now();
      this.nextMs = this.answeredMs + Math.min(4 * this.waitedMs, this.maxRestMs);
    } catch (error) {
      this.problem = messageOf(error);
    }
    this.askedMs = undefined;
  }
}
