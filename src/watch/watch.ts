import { ignore, invalid } from "../base/errors.js";
import { onAbort } from "../io/abort.js";
import { expectChange, listenForChanges } from "../io/changes.js";
import { type Client, perClient } from "../io/client.js";
import { runTransaction } from "../schedule/retry.js";
import type { Attempt } from "../transaction/attempt.js";
import type { TransactionSettings } from "../transaction/options.js";
import { Reads } from "../transaction/reads.js";
import { type Seen, Witness } from "./seen.js";

/** The watches that a client must end before it closes. */
export const watchesOf = perClient(() => new Set<{ end(): void }>());

const readNothing =
  "A watch's function read nothing through its argument, so the watch will never update. " +
  "Reads through db are not watched: write db.watch((reads) => reads.get(…)).";

class WatchedReads extends Reads {}

/** What the consumer holds of a watch, which ends once nothing refers to this. */
export class WatchResults<T> implements AsyncIterableIterator<T> {
  readonly #watch: Watch<T>;

  constructor(client: Client, settings: TransactionSettings, fn: (reads: Reads) => T | Promise<T>) {
    this.#watch = new Watch(client, settings, fn);
    client.runtime.whenForgotten?.(this, this.#watch);
  }

  [Symbol.asyncIterator](): this {
    return this;
  }

  /** A call that is waiting refers to it too. */
  next(): Promise<IteratorResult<T>> {
    return this.#watch.results.next().finally(() => this);
  }

  /** A generator's own would wait behind a `next` that is waiting for a change. */
  return(): Promise<IteratorResult<T>> {
    this.#watch.end();
    return this.#watch.results.return();
  }
}

/** One live query. It works only while its consumer waits, so a slow one gets the newest result and no backlog. */
class Watch<T> {
  private readonly ending = new AbortController();
  readonly results = this.produce();
  private mayHaveChanged = true;
  private wake: () => void = ignore;
  private cleanUps: (() => void)[] = [];

  constructor(
    private readonly client: Client,
    private readonly settings: TransactionSettings,
    private readonly fn: (reads: Reads) => T | Promise<T>,
  ) {}

  forgotten(): void {
    this.end();
  }

  end(): void {
    this.ending.abort();
    for (const cleanUp of this.cleanUps.splice(0)) cleanUp();
    this.wake();
  }

  private async *produce(): AsyncGenerator<T, void> {
    const { client } = this;
    const { signal } = this.ending;
    const settings = { ...this.settings, commit: "auto", signal } as const;
    if (client.refusesUsers || this.settings.signal?.aborted) return;
    this.begin();
    try {
      for (let seen: Seen | undefined; !signal.aborted; ) {
        // Before the snapshot, so that a sign which comes during the run is not lost.
        this.mayHaveChanged = false;
        const run = await runTransaction(client, settings, async (attempt) => {
          const ran = await this.runIfChanged(attempt, seen);
          // Its writer may have read the control record before a beacon was asked for, and then gives no sign.
          if (attempt.view.reader?.isOvertaken) expectChange(client);
          return ran;
        });
        seen = run?.seen ?? seen;
        // Once only, since nothing can make the function run again.
        if (run?.seen.isEmpty) client.report(invalid(readNothing));
        if (run && !signal.aborted) yield run.result;
        if (!this.mayHaveChanged && !signal.aborted) await new Promise<void>((resolve) => (this.wake = resolve));
      }
    } catch (error) {
      if (!signal.aborted) throw error;
    } finally {
      this.end();
    }
  }

  private begin(): void {
    const { client, settings } = this;
    const hear = (): void => {
      this.mayHaveChanged = true;
      this.wake();
    };
    watchesOf(client).add(this);
    this.cleanUps = [listenForChanges(client, hear), () => watchesOf(client).delete(this)];
    if (settings.signal) this.cleanUps.push(onAbort(settings.signal, () => this.end()));
  }

  private async runIfChanged(attempt: Attempt, seen: Seen | undefined): Promise<{ result: T; seen: Seen } | undefined> {
    const { session, calls, view } = attempt;
    if (seen && !(await seen.hasChanged(view))) return undefined;
    const witness = new Witness(view);
    const result = await this.fn(
      new WatchedReads({
        session,
        view: witness,
        indexesRead: witness.indexes,
        calls,
        checkOpen: () => attempt.checkOpen(),
      }),
    );
    // A result may hold reads that the function did not await.
    await attempt.close();
    return { result, seen: await witness.seen() };
  }
}
