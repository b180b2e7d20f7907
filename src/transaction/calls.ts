import { ignore } from "../base/errors.js";
import { Latch } from "../base/listener.js";

/** The calls that a reader's user has made, and that have not ended. */
export class Calls {
  /** How many have ended well. */
  answered = 0;
  private latch = new Latch();

  /** If the owner gives a promise, the user hears of the failure only after that. */
  constructor(private readonly owner?: { callFailed(error: unknown): Promise<void> | undefined }) {}

  /**
   * Counts the call until it ends, and gives what `present` makes of its result. When one of several calls fails, the
   * user never awaits the others, and their rejections must not end the process.
   */
  track<T, R>(call: Promise<T>, present: (result: T) => R): Promise<R> {
    const { latch } = this;
    const fail = async (error: unknown): Promise<never> => {
      tracked.catch(ignore);
      await this.owner?.callFailed(error);
      throw error;
    };
    latch.enter();
    const tracked: Promise<R> = call.then(
      (result) => {
        this.answered++;
        latch.leave();
        try {
          return present(result);
        } catch (error) {
          return fail(error);
        }
      },
      (error) => {
        latch.leave();
        return fail(error);
      },
    );
    return tracked;
  }

  /** As `track`, with the result as it is. */
  count<T>(call: Promise<T>): Promise<T> {
    return this.track(call, (result) => result);
  }

  /** Resolves when none is left. Gives nothing if none is under way. */
  none(): Promise<void> | undefined {
    return this.latch.emptied();
  }

  /** For when no further call can be made. */
  afterLast(end: () => unknown): void {
    void Promise.resolve(this.none()).then(end);
  }

  /** Waits for the calls so far, but for none that come later. The waiter must be a call itself. */
  soFar(): Promise<void> | undefined {
    const ending = this.latch.emptied();
    if (ending) this.latch = new Latch();
    return ending;
  }
}
