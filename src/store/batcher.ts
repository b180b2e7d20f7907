import { Bag } from "../base/bag.js";
import { messageOf, PercolatorError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import type { Answer, Answers, Get, Operation, Store, StoredRecord } from "./contract.js";
import { maxBatchBytes, maxBatchOperations } from "./contract.js";

/** A request that takes longer counts as lost. */
export const requestTimeoutMs = 10_000;
const maxRequestsInFlight = 16;
const minHalvedCalls = 32;
/** More than one burst of transactions takes, since that has nothing to overlap with. */
const loneBatchesBeforeHalving = 5;

interface Call {
  readonly operation: Operation;
  /** In its batch, by the time it was made. */
  readonly position: number;
  resolve(answer: Answer): void;
  reject(error: unknown): void;
}

/** In an ordered store, a batch's timestamps follow its writes and precede its reads. */
class Batch {
  readonly writes: Call[] = [];
  readonly increments: Call[] = [];
  readonly reads: Call[] = [];
  shared: Map<Operation, Promise<Answer>> | undefined;
  size = 0;
  bytes = 0;
}

/** A read that ends every batch, and is handled before the batch's other answers. */
export interface Trailer {
  readonly operation: Get;
  accept(record: StoredRecord | undefined): void;
}

/** Turns the calls of one tick into one request. Each call is tried once. */
export class Batcher {
  /** Numbers the batch that the next call will join. */
  generation = 0;
  requests = 0;
  operations = 0;
  answered = 0;
  trailer: Trailer | undefined;

  private open = new Batch();
  private readonly full: Batch[] = [];
  private readonly inFlight = new Bag<(error: PercolatorError) => void>();
  private scheduled = false;
  private loneBatches = 0;
  private stopped: PercolatorError | undefined;

  constructor(
    private readonly store: Store,
    private readonly namespace: string,
    readonly ordered: boolean,
    private readonly runtime: Runtime,
  ) {}

  send<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    return new Promise<Answer>((resolve, reject) => {
      if (this.stopped) throw this.stopped;
      this.add({ operation, position: this.open.size, resolve, reject });
    }) as Promise<Answers[O["kind"]]>;
  }

  /** As `send`, but callers who pass the same object for the same batch share one call. */
  share<O extends Operation>(operation: O): Promise<Answers[O["kind"]]> {
    this.open.shared ??= new Map();
    const shared = this.open.shared;
    const answer = shared.get(operation) ?? this.send(operation);
    shared.set(operation, answer);
    return answer as Promise<Answers[O["kind"]]>;
  }

  /** Fails every call, those under way too. */
  stop(error: PercolatorError): void {
    this.stopped ??= error;
    for (const fail of this.inFlight.members()) fail(error);
    this.seal();
    for (const batch of this.full.splice(0)) for (const call of callsOf(batch)) call.reject(error);
  }

  private add(call: Call): void {
    const { open } = this;
    const { operation } = call;
    if (operation.kind === "put" || operation.kind === "swap") {
      open.writes.push(call);
      open.bytes += operation.value.length;
    } else if (operation.kind === "remove") open.writes.push(call);
    else if (operation.kind === "increment") open.increments.push(call);
    else open.reads.push(call);
    if (operation.kind === "get") open.bytes += operation.expectedBytes ?? 0;
    if (++open.size === maxBatchOperations - 1 || open.bytes > maxBatchBytes) this.seal();
    this.schedule();
  }

  private seal(): void {
    if (this.open.size === 0) return;
    this.full.push(this.open);
    this.open = new Batch();
    this.generation++;
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    this.runtime.defer(() => {
      this.scheduled = false;
      while (this.inFlight.size < maxRequestsInFlight) {
        if (this.full.length === 0) this.seal();
        const batch = this.full.shift();
        if (!batch) return;
        void this.request(callsOf(batch));
      }
    });
  }

  private async request(calls: Call[]): Promise<void> {
    const { trailer } = this;
    const operations = calls.map((call) => call.operation);
    if (trailer) operations.push(trailer.operation);
    this.requests++;
    this.operations += operations.length;

    const land = (): boolean => {
      cancelTimer();
      if (this.open.size > 0 || this.full.length > 0) this.schedule();
      return leave();
    };
    const fail = (error: PercolatorError): void => {
      if (land()) for (const call of calls) call.reject(error);
    };
    const cancelTimer = this.runtime.timer(requestTimeoutMs, "foreground", () => fail(unanswered(requestTimeoutMs)));
    const leave = this.inFlight.add(fail);

    try {
      const answers = await this.store.run(this.namespace, operations);
      if (answers.length !== operations.length) throw new Error("it gave the wrong number of answers");
      // Callers rely on the order within a batch, which only a batch that succeeded whole can promise.
      if (this.ordered) for (const answer of answers) if (answer instanceof Error) throw answer;
      trailer?.accept(answers.at(-1) as StoredRecord | undefined);
      if (land()) this.deliver(calls, answers);
    } catch (error) {
      fail(storeFailure(error));
    }
  }

  /**
   * When large batches keep going one at a time, the store idles while all their callers run, and they while it does.
   * Then half of the callers go first, and from there on the halves take turns.
   */
  private deliver(calls: Call[], answers: (Answer | Error)[]): void {
    this.answered++;
    const settle = (isTurn: (call: Call) => boolean): void => {
      calls.forEach((call, index) => {
        if (!isTurn(call)) return;
        const answer = answers[index];
        if (answer instanceof Error) call.reject(storeFailure(answer));
        else call.resolve(answer);
      });
    };
    const isLone = this.ordered && this.inFlight.size === 0 && calls.length >= minHalvedCalls;
    this.loneBatches = isLone ? this.loneBatches + 1 : 0;
    const halves = this.loneBatches >= loneBatchesBeforeHalving;
    const isEarly = (call: Call): boolean =>
      !halves || call.position < calls.length / 2 || call.operation.kind === "increment";
    settle(isEarly);
    // The first half's next batch takes two ticks to leave: one here, and one in the driver.
    if (halves)
      this.runtime.defer(() => this.runtime.defer(() => this.runtime.defer(() => settle((call) => !isEarly(call)))));
  }
}

function callsOf(batch: Batch): Call[] {
  return batch.writes.concat(batch.increments, batch.reads);
}

export function unanswered(waitedMs: number): PercolatorError {
  return new PercolatorError("STORE_UNAVAILABLE", `The store did not answer within ${Math.round(waitedMs)} ms.`);
}

/** What an adapter threw, as an error of the library. */
export function storeFailure(cause: unknown): PercolatorError {
  if (cause instanceof PercolatorError) return cause;
  return new PercolatorError("STORE_UNAVAILABLE", `A call to the store failed: ${messageOf(cause)}`, { cause });
}
