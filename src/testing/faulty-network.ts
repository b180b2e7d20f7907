import { inspect } from "node:util";
import { ignore, invalid, PercolatorError } from "../base/errors.js";
import { sleep } from "../base/unfaked.js";
import type { Answer, Operation } from "../store/contract.js";
import { seededRandom } from "./seeded-random.js";

const allFaults = ["lost-request", "lost-reply", "late", "twice", "partial", "delay"] as const;

/** What may befall one batch. A `late` one fails, and lands afterwards. Of a `partial` one only the start lands. */
export type Fault = (typeof allFaults)[number];

export interface FaultOptions {
  /** The same seed gives the same faults to the same sequence of calls. Default 1. */
  readonly seed?: number;
  /** The chance, from 0 to 1, that a batch meets a fault. Default 0. */
  readonly faultRate?: number;
  /** The faults to draw from. Default: all. */
  readonly faults?: readonly Fault[];
  /** The longest wait of a `late` or `delay` fault. Default 20. */
  readonly maxDelayMs?: number;
  /** Shuffles and splits every batch, as a sharded store may, and declares the store not `ordered`, with no `atomic`. */
  readonly reorder?: boolean;
}

type Send = (operations: readonly Operation[]) => Promise<(Answer | Error)[]>;

/** Carries batches to a store, badly. Unless told to reorder, it keeps the order within each batch. */
export class FaultyNetwork {
  readonly reorders: boolean;
  private readonly random: () => number;
  private readonly faults: readonly Fault[];
  private readonly maxDelayMs: number;
  private readonly lateBatches = new Set<Promise<unknown>>();
  private faultRate: number;

  constructor({ seed = 1, faultRate = 0, faults = allFaults, maxDelayMs = 20, reorder = false }: FaultOptions) {
    if (!Number.isSafeInteger(seed)) throw invalid(`seed must be an integer, not ${inspect(seed)}.`);
    if (!(faultRate >= 0 && faultRate <= 1)) throw invalid(`faultRate must be from 0 to 1, not ${inspect(faultRate)}.`);
    if (!(maxDelayMs >= 0 && maxDelayMs < 2 ** 31)) throw invalid(`maxDelayMs cannot be ${inspect(maxDelayMs)}.`);
    if (!Array.isArray(faults) || faults.length === 0 || !faults.every((fault) => allFaults.includes(fault))) {
      throw invalid(`faults must list some of ${allFaults.join(", ")}, not ${inspect(faults)}.`);
    }
    this.random = seededRandom(seed);
    this.faultRate = faultRate;
    this.faults = faults;
    this.maxDelayMs = maxDelayMs;
    this.reorders = reorder;
  }

  /** Injects `fault`, or else whatever chance draws. */
  async carry(direct: Send, operations: readonly Operation[], fault = this.drawFault()): Promise<(Answer | Error)[]> {
    const send: Send = (batch) => (this.reorders ? this.sendShuffled(direct, batch) : direct(batch));
    const failure = (): Error => new PercolatorError("STORE_UNAVAILABLE", `The faulty store injected: ${fault}.`);
    switch (fault) {
      case undefined:
        return send(operations);
      case "lost-request":
        throw failure();
      case "lost-reply":
        await send(operations);
        throw failure();
      case "late": {
        const landing = this.delay().then(() => send(operations).catch(ignore));
        this.lateBatches.add(landing);
        void landing.then(() => this.lateBatches.delete(landing));
        throw failure();
      }
      case "twice":
        await send(operations);
        return send(operations);
      case "partial": {
        const lands = Math.floor(this.random() * operations.length);
        const start: Send = async (batch) => [
          ...(lands > 0 ? await direct(batch.slice(0, lands)) : []),
          ...batch.slice(lands).map(failure),
        ];
        return this.reorders ? this.inAnyOrder(start, operations) : start(operations);
      }
      case "delay":
        await this.delay();
        return send(operations);
    }
  }

  /** Draws no more faults, and waits for the late batches to land. */
  async heal(): Promise<void> {
    this.faultRate = 0;
    await Promise.all(this.lateBatches);
  }

  private drawFault(): Fault | undefined {
    return this.random() < this.faultRate ? this.faults[Math.floor(this.random() * this.faults.length)] : undefined;
  }

  private delay(): Promise<void> {
    return sleep(this.random() * this.maxDelayMs);
  }

  /** In two parts, so that other batches can come between. */
  private sendShuffled(direct: Send, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    const half = Math.ceil(operations.length / 2);
    return this.inAnyOrder(async (batch) => {
      const first = await direct(batch.slice(0, half));
      return half < batch.length ? [...first, ...(await direct(batch.slice(half)))] : first;
    }, operations);
  }

  private async inAnyOrder(send: Send, operations: readonly Operation[]): Promise<(Answer | Error)[]> {
    const shuffled = operations
      .map((operation, index) => ({ operation, index, rank: this.random() }))
      .sort((a, b) => a.rank - b.rank);
    const answers = await send(shuffled.map(({ operation }) => operation));
    const inOrder = [...answers];
    for (const [at, { index }] of shuffled.entries()) inOrder[index] = answers[at];
    return inOrder;
  }
}
