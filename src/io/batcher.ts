import { Bag } from "../base/bag.js";
import { isError, messageOf, PercolatorError, WriteRefused } from "../base/errors.js";
import { Deferred, type Listener, tell } from "../base/listener.js";
import { limitTimer, type Runtime } from "../base/runtime.js";
import { corrupt } from "../encoding/record.js";
import type { Answer, Answers, Count, Get, Operation, Store, StoredRecord } from "../store/contract.js";
import { Batch, type Call, stampPhase } from "./batch.js";
import { HeldCommits } from "./held-commits.js";
import { bystanders, inDoubt } from "./refusals.js";

/** A request that takes longer counts as lost. */
export const requestTimeoutMs = 10_000;
/** A store that was put back to an older copy is read for at most this long before that is noticed. */
export const uncheckedMs = 1000;
const readCounter: Count = { kind: "count" };
const maxRequestsInFlight = 16;
const minHalvedCalls = 32;
const minSteadyCalls = 8;
/** More than one burst of transactions takes, since that has nothing to overlap with. */
const loneBatchesBeforeHalving = 5;

/** A read that ends every batch, and is handled before the batch's other answers. */
export interface Trailer {
  readonly operation: Get;
  /** Of the newest record so far. `accept` is told what it was when the batch was sent. */
  readonly version: number;
  accept(record: StoredRecord | undefined, knownVersion: number): void;
}

/** Turns the calls of one tick into one request. Each call is tried once. */
export class Batcher {
  /** Numbers the batch that the next call will join. */
  generation = 0;
  requests = 0;
  operations = 0;
  answered = 0;
  trailer: Trailer | undefined;
  /** Gives a judge for a reading of the counter, if a batch of these operations should make one. */
  recount: ((operations: readonly Operation[]) => ((count: number) => void) | undefined) | undefined;

  private open = new Batch();
  private readonly full: Batch[] = [];
  private readonly inFlight = new Bag<Batch>();
  private readonly commits: HeldCommits;
  private callsInFlight = 0;
  private scheduled = false;
  private quiet: Promise<void> | undefined;
  private loneBatches = 0;
  private stopped: PercolatorError | undefined;

  constructor(
    private readonly store: Pick<Store, "run">,
    private readonly namespace: string,
    readonly ordered: boolean,
    private readonly runtime: Runtime,
  ) {
    this.commits = new HeldCommits(runtime, () => this.schedule());
  }

  send<O extends Operation>(operation: O, listener: Listener<Answers[O["kind"]]>): void {
    if (this.stopped) listener.reject(this.stopped);
    else {
      if (operation.kind === "atomic") this.commits.add(operation, listener as Listener<Answer>);
      else this.open.add(operation, listener as Listener<Answer>);
      this.added();
    }
  }

  /** As `send`, but callers who pass the same object for the same batch share one call, as do most who read the same record. */
  share<O extends Operation>(operation: O, listener: Listener<Answers[O["kind"]]>): void {
    if (this.stopped) listener.reject(this.stopped);
    else {
      this.open.share(operation, listener as Listener<Answer>);
      this.added();
    }
  }

  ask<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    const answer = new Deferred<Answers[O["kind"]]>();
    this.send(operation, answer);
    return answer.promise;
  }

  /** Fails every call, those under way too. */
  stop(error: PercolatorError): void {
    this.stopped ??= error;
    for (const batch of this.inFlight.members()) this.fail(batch, error);
    for (const { listener } of this.commits.takeAll()) listener.reject(error);
    this.seal();
    for (const batch of this.full.splice(0)) batch.reject(error);
  }

  /** Timestamps would repeat, or observers be missed, so this client does nothing more. */
  stopAtLoss(fault: string): PercolatorError {
    const error = corrupt(`${fault}: the store has lost writes, as in a failover or a partial restore`);
    this.stop(error);
    return error;
  }

  /** Resolves once every promise that can run now has run, and all that follow from them. Their calls still share a batch. */
  afterPromises(): Promise<void> {
    this.quiet ??= new Promise((resolve) => {
      const end = (): void => {
        this.quiet = undefined;
        resolve();
      };
      void Promise.resolve().then(() => this.runtime.afterPromises(end));
    });
    return this.quiet;
  }

  private added(): void {
    if (this.open.isFull) this.seal();
    this.schedule();
  }

  private seal(): void {
    if (this.open.calls.length === 0) return;
    this.full.push(this.open);
    this.open = new Batch();
    this.generation++;
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.runtime.defer(this.endTick);
  }

  private readonly endTick = (): void => {
    this.scheduled = false;
    this.flush();
  };

  private addCommits(): void {
    for (const { operation, listener } of this.commits.release(
      this.open.calls.length,
      this.callsInFlight,
      this.answered,
    )) {
      if (!this.open.hasRoomFor(operation)) this.seal();
      this.open.add(operation, listener);
      if (this.open.isFull) this.seal();
    }
  }

  private flush(): void {
    if (!this.commits.isEmpty) this.addCommits();
    while (this.inFlight.size < maxRequestsInFlight) {
      if (this.full.length === 0) this.seal();
      const batch = this.full.shift();
      if (!batch) return;
      void this.request(batch);
    }
  }

  private async request(batch: Batch): Promise<void> {
    const { trailer } = this;
    const knownVersion = trailer?.version ?? 0;
    const operations = batch.operations();
    const judge = this.recount?.(operations);
    if (judge) operations.push(readCounter);
    if (trailer) operations.push(trailer.operation);
    this.requests++;
    this.operations += operations.length;
    batch.slot = this.inFlight.add(batch);
    this.callsInFlight += batch.calls.length;
    batch.cancelTimer = limitTimer(this.runtime, requestTimeoutMs, "foreground", () =>
      this.fail(batch, unanswered(requestTimeoutMs)),
    );
    try {
      const answers = await this.store.run(this.namespace, operations);
      if (answers.length !== operations.length) throw new Error("it gave the wrong number of answers");
      if (answers.some(isRefusal)) return this.shed(batch, answers, bystanders(operations, answers, this.ordered));
      // Callers rely on the order within a batch, which only a batch that succeeded whole can promise.
      if (this.ordered) for (const answer of answers) if (isError(answer)) throw answer;
      trailer?.accept(answers[answers.length - 1] as StoredRecord | undefined, knownVersion);
      const count = answers[batch.calls.length];
      if (typeof count === "number") judge?.(count);
      if (this.land(batch)) this.deliver(batch.calls, answers);
    } catch (error) {
      this.fail(batch, storeFailure(inDoubt(error)));
    }
  }

  /** Answers the calls of a refused batch, but for those that go `again`. */
  private shed(batch: Batch, answers: (Answer | Error)[], again: boolean[]): void {
    if (!this.land(batch)) return;
    const rest = new Batch();
    for (const [at, call] of batch.calls.entries()) if (again[at]) rest.add(call.operation, call.listener);
    if (rest.calls.length > 0) void this.request(rest);
    const isAnswered = (_: unknown, at: number): boolean => !again[at];
    settle(batch.calls.filter(isAnswered), answers.filter(isAnswered), Infinity, "early");
  }

  /** False if the batch has had its answer already. */
  private land(batch: Batch): boolean {
    batch.cancelTimer?.();
    if (this.open.calls.length > 0 || this.full.length > 0 || !this.commits.isEmpty) this.schedule();
    if (!this.inFlight.remove(batch, batch.slot)) return false;
    this.callsInFlight -= batch.calls.length;
    return true;
  }

  private fail(batch: Batch, error: PercolatorError): void {
    if (this.land(batch)) batch.reject(error);
  }

  /**
   * When large batches keep going one at a time, the store idles while all their callers run, and they while it does.
   * Then half of the callers go first, and from there on the halves take turns.
   */
  private deliver(calls: Call[], answers: (Answer | Error)[]): void {
    this.answered++;
    const isAlone = 4 * this.callsInFlight < calls.length;
    const isLone = isAlone && this.ordered && calls.length >= minHalvedCalls;
    if (isLone) this.loneBatches++;
    else if (isAlone && calls.length < minSteadyCalls) this.loneBatches = 0;
    const isSteady = this.loneBatches >= loneBatchesBeforeHalving;
    if (isSteady) this.hurry();
    const early = isSteady && isLone ? calls.length / 2 : calls.length;
    settle(calls, answers, early, "early");
    // A driver sends the first half's next batch at the end of this tick.
    if (early < calls.length) this.runtime.defer(() => this.runtime.defer(() => settle(calls, answers, early, "late")));
  }

  /**
   * Sends what the callers ask next as soon as they have run, or a driver would hold it behind the other half's reply.
   * Only once a tick: a store that answers at once would otherwise keep timers and sockets from ever being served.
   */
  private hurry(): void {
    if (this.scheduled) return;
    this.schedule();
    // Twice, since a commit waits once for whatever its function did not await.
    void this.afterPromises().then(() => this.runtime.afterPromises(() => this.flush()));
  }
}

function isRefusal(answer: unknown): answer is WriteRefused {
  return answer instanceof WriteRefused;
}

function settle(calls: Call[], answers: (Answer | Error)[], early: number, turn: "early" | "late"): void {
  for (let index = 0; index < calls.length; index++) {
    const { phase, listener, position } = calls[index] as Call;
    if ((position < early || phase === stampPhase) !== (turn === "early")) continue;
    const answer = answers[index];
    if (isError(answer)) listener.reject(storeFailure(answer));
    else tell(listener, answer);
  }
}

export function unanswered(waitedMs: number): PercolatorError {
  return new PercolatorError("STORE_UNAVAILABLE", `The store did not answer within ${Math.round(waitedMs)} ms.`);
}

/** What an adapter threw, as an error of the library. */
export function storeFailure(cause: unknown): PercolatorError {
  if (cause instanceof PercolatorError) return cause;
  return new PercolatorError("STORE_UNAVAILABLE", `A call to the store failed: ${messageOf(cause)}`, { cause });
}
